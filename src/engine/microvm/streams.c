#include "engine/microvm/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "engine/microvm/control.h"

/* A failed look must not pass for a stream that leads nowhere. */
static jb_status find_via(int fd, jb_stream_via *out, jb_error *err)
{
    struct stat info = { 0 };
    struct stat output = { 0 };
    bool terminal = isatty(fd);
    if ((!terminal && errno == ENOMEM) || (fstat(fd, &info) < 0 && errno != EBADF) ||
        (fd == STDERR_FILENO && fstat(STDOUT_FILENO, &output) < 0 && errno != EBADF))
        return jb_fail_errno(err, "cannot look at the unit's streams");
    *out = terminal                       ? JB_VIA_TERMINAL
           : !S_ISFIFO(info.st_mode)      ? JB_VIA_NOTHING
           : output.st_ino == info.st_ino ? JB_VIA_STDOUT
                                          : JB_VIA_PIPE;
    return JB_OK;
}

static jb_port port_of(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    return (jb_port){ fd, JB_PORT_DIRECT, false };
}

static jb_status open_input(jb_arena *arena, jb_relay *relays, jb_port lane, jb_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return jb_fail_errno(err, "cannot make a pipe");
    jb_relay_open(arena, &relays[JB_VM_LOAN], port_of(STDIN_FILENO),
                  (jb_port){ ends[1], JB_PORT_DIRECT, true }, false);
    jb_relay_open(arena, &relays[JB_VM_STDIN], port_of(ends[0]), lane, false);
    jb_relay_lend(&relays[JB_VM_LOAN]);
    return JB_OK;
}

/* All but the terminal's relays. Where we have no stdin, the agent is told that it has ended. */
static jb_status open_pipes(jb_arena *arena, const jb_vm *vm, const jb_vm_shape *shape,
                            jb_vm_streams *out, jb_error *err)
{
    *out = (jb_vm_streams){ .control = vm->lanes[JB_LANE_CONTROL],
                            .terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC) };
    jb_relay *relays = out->relays;
    const uint8_t *vias = shape->streams;
    jb_port stdio = port_of(vm->lanes[JB_LANE_STDIO]);
    out->closed[JB_VM_STDIN] = vias[0] != JB_VIA_PIPE;
    jb_stream_via input = JB_VIA_NOTHING;
    JB_TRY(find_via(STDIN_FILENO, &input, err));
    if (vias[0] == JB_VIA_PIPE && input == JB_VIA_PIPE)
        JB_TRY(open_input(arena, relays, stdio, err));
    if (vias[1] == JB_VIA_PIPE)
        jb_relay_open(arena, &relays[JB_VM_STDOUT], stdio, port_of(STDOUT_FILENO), false);
    if (vias[2] == JB_VIA_PIPE)
        jb_relay_open(arena, &relays[JB_VM_STDERR], port_of(vm->lanes[JB_LANE_ERRORS]),
                      port_of(STDERR_FILENO), false);
    return JB_OK;
}

jb_status jb_vm_streams_open(jb_arena *arena, const jb_vm *vm, jb_vm_streams *out,
                             jb_vm_shape *shape, jb_guest_setting *setting, jb_error *err)
{
    for (int fd = 0; fd < 3; fd++) {
        jb_stream_via via = JB_VIA_NOTHING;
        JB_TRY(find_via(fd, &via, err));
        setting->streams[fd] = via;
        shape->streams[fd] = (uint8_t)via;
    }
    JB_TRY(open_pipes(arena, vm, shape, out, err));
    jb_relay *relays = out->relays;
    if (out->terminal >= 0) {
        jb_port lane = port_of(vm->lanes[JB_LANE_TERMINAL]);
        jb_relay_open(arena, &relays[JB_VM_SCREEN], lane, port_of(out->terminal), false);
        jb_relay_open(arena, &relays[JB_VM_KEYS], port_of(out->terminal), lane, false);
        ioctl(out->terminal, TIOCGWINSZ, &setting->size);
        shape->terminal = setting->terminal = true;
        setting->foreground = out->foreground = tcgetpgrp(out->terminal) == getpgrp();
    }
    return jb_arena_check(arena, err);
}

bool jb_vm_shape_wants_terminal(const jb_vm_shape *shape)
{
    return shape->terminal && !memchr(shape->streams, JB_VIA_PIPE, sizeof shape->streams);
}

jb_status jb_vm_streams_rejoin(jb_arena *arena, const jb_vm *vm, const jb_vm_shape *shape,
                               jb_vm_streams *out, jb_error *err)
{
    JB_TRY(open_pipes(arena, vm, shape, out, err));
    jb_relay *relays = out->relays;
    const uint8_t *vias = shape->streams;
    jb_port screen = port_of(vm->lanes[JB_LANE_TERMINAL]);
    int shown = vias[1] == JB_VIA_TERMINAL ? STDOUT_FILENO : STDERR_FILENO;
    if (shape->terminal)
        jb_relay_open(arena, &relays[JB_VM_SCREEN], screen, port_of(shown), false);
    if (vias[0] == JB_VIA_TERMINAL)
        jb_relay_open(arena, &relays[JB_VM_KEYS], port_of(STDIN_FILENO), screen, false);
    if (shape->terminal && out->terminal < 0 &&
        !jb_lane_say(out->control, JB_SAY_FOREGROUND, (jb_bytes){ 0 }))
        return jb_fail_errno(err, "the guest does not listen");
    return jb_arena_check(arena, err);
}

void jb_vm_streams_waits(const jb_vm_streams *streams, struct pollfd waits[JB_VM_RELAYS])
{
    for (size_t i = 0; i < JB_VM_RELAYS; i++)
        waits[i] = jb_relay_wait(&streams->relays[i]);
    if (!streams->foreground && streams->terminal >= 0)
        waits[JB_VM_KEYS].fd = -1;
    if (streams->relays[JB_VM_LOAN].lent &&
        streams->taken_bytes < streams->relays[JB_VM_STDIN].read_bytes)
        waits[JB_VM_LOAN].fd = -1;
}

void jb_vm_streams_settle(jb_vm_streams *streams)
{
    jb_relay *input = &streams->relays[JB_VM_STDIN];
    int waiting = 0;
    if (input->reading && ioctl(input->from.fd, FIONREAD, &waiting) == 0)
        jb_relay_settle(&streams->relays[JB_VM_LOAN],
                        jb_left(input->read_bytes + (uint64_t)waiting, streams->taken_bytes));
    jb_relay_close(&streams->relays[JB_VM_LOAN]);
    jb_relay_close(input);
    streams->closed[JB_VM_STDIN] = true;
}

/* A lane cannot end, so the end of a stream is said apart. */
static bool tell_ends(jb_vm_streams *streams)
{
    for (int32_t i = JB_VM_STDOUT; i <= JB_VM_STDERR; i++) {
        if (streams->closed[i] || !streams->relays[i].write_errno)
            continue;
        streams->closed[i] = true;
        if (!jb_lane_say(streams->control, JB_SAY_OUTPUT_CLOSED, jb_bytes_of(&i, sizeof i)))
            return false;
    }
    const jb_relay *input = &streams->relays[JB_VM_STDIN];
    if (streams->closed[JB_VM_STDIN] || input->reading)
        return true;
    streams->closed[JB_VM_STDIN] = true;
    return jb_lane_say(streams->control, JB_SAY_INPUT_END,
                       jb_bytes_of(&input->read_bytes, sizeof input->read_bytes));
}

/* Those three are how a pipe, a lane and a terminal end. Anything else has lost bytes unknown to
 * both the unit and the Supervisor. */
static bool is_loss(int failure)
{
    errno = failure;
    return failure && failure != EPIPE && failure != ECONNRESET && failure != EIO;
}

jb_status jb_vm_streams_step(jb_vm_streams *streams, const struct pollfd waits[JB_VM_RELAYS],
                             jb_error *err)
{
    for (size_t i = 0; i < JB_VM_RELAYS; i++) {
        jb_relay *relay = &streams->relays[i];
        if (waits[i].revents)
            jb_relay_step(relay);
        if (is_loss(relay->read_errno) || is_loss(relay->write_errno))
            return jb_fail_errno(err, "cannot relay the unit's streams");
    }
    return tell_ends(streams) ? JB_OK : jb_fail_errno(err, "the guest does not listen");
}

bool jb_vm_streams_follow(jb_vm_streams *streams)
{
    struct winsize size;
    if (streams->terminal < 0 || ioctl(streams->terminal, TIOCGWINSZ, &size) < 0)
        return true;
    if (!jb_lane_say(streams->control, JB_SAY_RESIZE, jb_bytes_of(&size, sizeof size)))
        return false;
    if (streams->foreground || tcgetpgrp(streams->terminal) != getpgrp())
        return true;
    streams->foreground = true;
    return jb_lane_say(streams->control, JB_SAY_FOREGROUND, (jb_bytes){ 0 });
}

bool jb_vm_streams_backed_up(const jb_vm_streams *streams)
{
    for (size_t i = JB_VM_STDOUT; i <= JB_VM_SCREEN; i++)
        if (jb_relay_wait(&streams->relays[i]).events == POLLOUT)
            return true;
    return false;
}

bool jb_vm_streams_delivered(const jb_vm_streams *streams, const jb_guest_end *end)
{
    for (size_t i = JB_VM_STDOUT; i <= JB_VM_SCREEN; i++)
        if (streams->relays[i].read_bytes < end->written_bytes[i])
            return false;
    return !jb_vm_streams_backed_up(streams);
}
