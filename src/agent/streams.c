#include "agent/streams.h"

#include <fcntl.h>

#include "base/number.h"
#include "host/fd.h"
#include "jail/setup.h"

static jb_port port_of(int fd, bool owned)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return (jb_port){ fd, JB_PORT_DIRECT, owned };
}

static bool pipe_stream(jb_arena *arena, jb_agent_streams *streams, int fd, int lane)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    /* A pipe of one page is writable only when it is empty. */
    streams->lending |= fd == STDIN_FILENO && fcntl(ends[1], F_SETPIPE_SZ, 1) > 0;
    if (fd == STDIN_FILENO)
        jb_relay_open(arena, &streams->relays[JB_VM_STDIN], port_of(lane, false),
                      port_of(ends[1], true), false);
    else
        jb_relay_open(arena, &streams->relays[fd == STDOUT_FILENO ? JB_VM_STDOUT : JB_VM_STDERR],
                      port_of(ends[0], true), port_of(lane, false), false);
    streams->unit[fd] = ends[fd != STDIN_FILENO];
    return true;
}

jb_status jb_agent_streams_open(jb_arena *arena, const int lanes[JB_LANES],
                                const jb_guest_setting *setting, jb_agent_streams *out,
                                jb_error *err)
{
    *out = (jb_agent_streams){ .master = -1, .input_ends = UINT64_MAX };
    for (int fd = 0; fd < 3; fd++) {
        jb_stream_via via = setting->streams[fd];
        out->unit[fd] = via == JB_VIA_TERMINAL ? JB_STREAM_TERMINAL
                        : via == JB_VIA_STDOUT ? out->unit[STDOUT_FILENO]
                                               : JB_STREAM_NULL;
        if (via == JB_VIA_PIPE &&
            !pipe_stream(arena, out, fd,
                         lanes[fd == STDERR_FILENO ? JB_LANE_ERRORS : JB_LANE_STDIO]))
            return jb_fail_errno(err, "cannot make a pipe");
    }
    return jb_arena_check(arena, err);
}

jb_status jb_agent_streams_connect(jb_arena *arena, jb_agent_streams *streams, int lane, int master,
                                   jb_error *err)
{
    if (streams->unit[2] != streams->unit[1])
        jb_fd_drop(&streams->unit[2]);
    jb_fd_drop(&streams->unit[1]);
    streams->master = master;
    if (master >= 0) {
        jb_port inner = { master, JB_PORT_DIRECT, false };
        jb_relay_open(arena, &streams->relays[JB_VM_SCREEN], inner, port_of(lane, false), false);
        jb_relay_open(arena, &streams->relays[JB_VM_KEYS], port_of(lane, false), inner, false);
    }
    return jb_arena_check(arena, err);
}

void jb_agent_streams_waits(const jb_agent_streams *streams, struct pollfd waits[JB_VM_RELAYS])
{
    for (size_t i = 0; i < JB_VM_RELAYS; i++)
        waits[i] = jb_relay_wait(&streams->relays[i]);
    const jb_relay *input = &streams->relays[JB_VM_STDIN];
    bool owed = streams->lending && input->writing && input->sent == input->len &&
                streams->told_bytes < input->read_bytes;
    waits[JB_VM_LOAN] = (struct pollfd){ owed ? input->to.fd : -1, POLLOUT, 0 };
}

void jb_agent_streams_tell_taken(jb_agent_streams *streams, jb_voice *voice)
{
    const jb_relay *input = &streams->relays[JB_VM_STDIN];
    int waiting = 0;
    if (!streams->lending || ioctl(streams->unit[0], FIONREAD, &waiting) < 0)
        return;
    streams->told_bytes = input->read_bytes - (input->len - input->sent) - (uint64_t)waiting;
    jb_voice_say(voice, JB_SAY_TAKEN, jb_bytes_of(&streams->told_bytes, sizeof(uint64_t)));
}

static void note_keys(jb_agent_streams *streams, jb_bytes keys)
{
    struct termios modes;
    if (keys.len == 0 || tcgetattr(streams->master, &modes) < 0)
        return;
    uint8_t key = keys.data[keys.len - 1];
    streams->key_raised = key != _POSIX_VDISABLE && (modes.c_lflag & ISIG) &&
                          (key == modes.c_cc[VINTR] || key == modes.c_cc[VQUIT]);
}

void jb_agent_streams_step(jb_agent_streams *streams, const struct pollfd waits[JB_VM_RELAYS])
{
    for (size_t i = 0; i < JB_VM_RELAYS; i++) {
        jb_bytes fresh = waits[i].revents ? jb_relay_step(&streams->relays[i]) : (jb_bytes){ 0 };
        if (i == JB_VM_KEYS)
            note_keys(streams, fresh);
    }
    jb_relay *input = &streams->relays[JB_VM_STDIN];
    if (streams->lending && input->read_bytes > 2 * JB_MIB) { /* the monitor has long stopped */
        fcntl(streams->unit[0], F_SETPIPE_SZ, JB_RELAY_BLOCK_BYTES);
        streams->lending = false;
    }
    if (input->read_bytes >= streams->input_ends && jb_relay_wait(input).events == POLLIN)
        jb_relay_close(input);
}

void jb_agent_streams_break(jb_agent_streams *streams, size_t relay)
{
    jb_relay *output = &streams->relays[relay];
    output->read_bytes -= output->len - output->sent; /* which the lane never gets */
    output->len = output->sent;
    jb_relay_close(output);
}

void jb_agent_streams_drain(jb_agent_streams *streams, jb_guest_end *end)
{
    for (bool pending = true; pending;) {
        struct pollfd waits[JB_VM_RELAYS] = {
            [JB_VM_STDIN].fd = -1, [JB_VM_KEYS].fd = -1, [JB_VM_LOAN].fd = -1
        };
        pending = false;
        for (size_t i = JB_VM_STDOUT; i <= JB_VM_SCREEN; i++) {
            jb_relay_take_rest(&streams->relays[i]);
            waits[i] = jb_relay_wait(&streams->relays[i]);
            pending = pending || waits[i].fd >= 0;
            end->written_bytes[i] = streams->relays[i].read_bytes;
        }
        if (pending && poll(waits, JB_VM_RELAYS, -1) > 0)
            jb_agent_streams_step(streams, waits);
    }
    end->key_raised = streams->key_raised;
}

void jb_agent_discard(int fd)
{
    uint8_t block[4096];
    while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1 && read(fd, block, sizeof block) > 0)
        continue;
}

void jb_agent_streams_describe(const jb_agent_streams *streams, jb_guest_still *still)
{
    for (size_t i = JB_VM_STDOUT; i <= JB_VM_SCREEN; i++) {
        const jb_relay *output = &streams->relays[i];
        still->so_far.written_bytes[i] = output->read_bytes - (output->len - output->sent);
    }
    still->reads_input = streams->relays[JB_VM_STDIN].reading;
}

void jb_agent_streams_renew(jb_agent_streams *streams)
{
    for (size_t i = JB_VM_STDOUT; i <= JB_VM_SCREEN; i++)
        streams->relays[i].read_bytes = streams->relays[i].len - streams->relays[i].sent;
    jb_relay *input = &streams->relays[JB_VM_STDIN];
    streams->lending = false;
    if (!input->reading)
        return;
    jb_agent_discard(input->from.fd);
    jb_agent_discard(streams->unit[0]);
    input->read_bytes = input->len = input->sent = streams->told_bytes = 0;
    streams->input_ends = UINT64_MAX;
    streams->lending = fcntl(input->to.fd, F_SETPIPE_SZ, 1) > 0;
}
