#include "agent/unit.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include "agent/denied.h"
#include "agent/jail.h"
#include "agent/layout.h"
#include "agent/net.h"
#include "agent/refresh.h"
#include "agent/streams.h"
#include "base/number.h"
#include "broker/broker.h"
#include "broker/unwatched.h"
#include "host/clock.h"
#include "host/file.h"

enum { LOOK_US = 250000 };

typedef struct {
    jb_arena *arena;
    jb_voice *voice;
    jb_agent_witness *witness; /* NULL below S6 */
    jb_jail_spec spec;
    jb_jail *jail;
    jb_agent_streams streams;
    jb_agent_files *files;
    jb_agent_net *net;
    jb_broker broker;
    jb_agent_denied denied;
    bool calls_over;
    bool still; /* the unit is held, so that the guest can be saved */
    uint64_t next_look_us, peak_memory_bytes;
} running;

/* The monitor sees to it that this is the file that was hashed, and from S6 up the witness. */
static jb_status find_image(jb_jail *jail, jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop)
    int image = jb_open_how(jail->setup.handles[JB_HANDLE_ROOT], jail->spec->program, O_PATH, 0,
                            RESOLVE_IN_ROOT);
    if (image < 0 || fstat(image, &info) < 0)
        return jb_fail_errno(err, "cannot find %.300s", jail->spec->program);
    jb_jail_expect_image(jail, &info);
    return JB_OK;
}

static jb_status build(running *r, const int lanes[JB_LANES], const jb_guest_setting *setting,
                       const jb_agent_order *order, jb_error *err)
{
    if (r->jail) {
        r->spec = jb_agent_jail_claim(r->jail, order);
    } else {
        r->jail = jb_jail_begin(r->arena, JB_S2);
        JB_TRY(jb_agent_jail_plan(r->arena, order, &r->spec, err));
    }
    JB_TRY(jb_witness_plan_jail(r->witness, &r->spec, err));
    JB_TRY(jb_agent_streams_open(r->arena, lanes, setting, &r->streams, err));
    JB_TRY(jb_jail_build(r->arena, r->jail, &r->spec, r->streams.unit, setting->terminal, err));
    if (!r->jail->cgroups.memory || !r->jail->cgroups.tasks)
        return jb_fail(err, JB_E_UNSUPPORTED, "the kernel lacks cgroups for memory and processes");
    JB_TRY(find_image(r->jail, err));
    JB_TRY(jb_witness_attend(r->witness, r->jail, &r->streams, err));
    int master = r->jail->setup.handles[JB_HANDLE_TERMINAL];
    if (master >= 0 && (tcsetattr(master, TCSANOW, &order->head.modes) < 0 ||
                        ioctl(master, TIOCSWINSZ, &setting->size) < 0))
        return jb_fail_errno(err, "cannot set up the terminal");
    JB_TRY(jb_agent_streams_connect(r->arena, &r->streams, lanes[JB_LANE_TERMINAL], master, err));
    JB_TRY(jb_agent_net_open(r->arena, lanes[JB_LANE_NET], r->jail, &order->grants, &r->net, err));
    r->broker = jb_broker_for(r->jail, &r->denied.denials,
                              (jb_socket_broker){ jb_agent_net_serve, r->net });
    r->denied.misses = jb_misses_empty();
    r->broker.misses = &r->denied.misses;
    /* The limits of time and energy are kept outside, however long a call takes here. */
    r->broker.absence = JB_UNWATCHED;
    r->broker.programs = (jb_programs){
        .policy = &order->execs,
        .layout = &order->outer,
        .denials = &r->denied.denials,
        .ids = { .arena = r->arena, .lasting = -1, .pause = jb_unwatched_go_on },
    };
    return JB_OK;
}

/* From here on the main thread must not touch the host's files, or ask anything of the jail. */
static jb_status come_to_rest(running *r, uint32_t ticket, jb_error *err)
{
    if (!r->still) {
        if (!jb_jail_hold(r->jail, true))
            return jb_fail_errno(err, "cannot freeze the unit");
        jb_agent_files_settle(JB_AGENT_FILES);
        if (!jb_agent_files_hold(r->files))
            return jb_fail_errno(err, "cannot reach the host's files");
        jb_agent_streams_tell_taken(&r->streams, r->voice);
        r->still = true;
    }
    jb_guest_still still = { ticket, .so_far.peak_memory_bytes = r->peak_memory_bytes };
    jb_agent_streams_describe(&r->streams, &still);
    jb_voice_say(r->voice, JB_SAY_STILL, jb_bytes_of(&still, sizeof still));
    return JB_OK;
}

static jb_status wake(running *r, jb_bytes fence, jb_error *err)
{
    jb_agent_streams_renew(&r->streams);
    JB_TRY(jb_agent_net_renew(r->net, fence, err));
    jb_voice_say(r->voice, JB_SAY_READY, (jb_bytes){ 0 });
    return JB_OK;
}

static jb_status go_on(running *r, jb_error *err)
{
    r->still = false;
    jb_agent_files_release(r->files);
    return jb_jail_hold(r->jail, false) ? JB_OK : jb_fail_errno(err, "cannot thaw the unit");
}

static jb_status obey(running *r, uint32_t *kind, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_bytes body = { 0 };
    JB_TRY(jb_lane_hear(&arena, r->voice->lane, JB_VM_MESSAGE_MAX_BYTES, kind, &body, err));
    int32_t number = 0;
    struct winsize size;
    jb_guest_setting setting;
    /* A witness could not vouch for a unit that the host may have copied. */
    if (*kind == JB_SAY_PARK && !r->witness && jb_say_body(body, &number, sizeof number))
        return come_to_rest(r, (uint32_t)number, err);
    if (r->still && *kind == JB_SAY_SETTING && jb_say_body(body, &setting, sizeof setting))
        return jb_agent_refresh(&setting, err);
    if (r->still && *kind == JB_SAY_WAKE)
        return wake(r, body, err);
    if (r->still && *kind == JB_SAY_GO)
        return go_on(r, err);
    if (*kind == JB_SAY_OUTPUT_CLOSED)
        jb_witness_cut_short(r->witness);
    if (*kind == JB_SAY_SIGNAL && jb_say_body(body, &number, sizeof number))
        jb_witness_signal(r->witness, r->jail, number);
    else if (*kind == JB_SAY_RESIZE && jb_say_body(body, &size, sizeof size))
        ioctl(r->streams.master, TIOCSWINSZ, &size);
    else if (*kind == JB_SAY_FOREGROUND)
        jb_jail_give_terminal(r->jail);
    else if (*kind == JB_SAY_OUTPUT_CLOSED && jb_say_body(body, &number, sizeof number))
        jb_agent_streams_break(&r->streams, number == JB_VM_STDERR ? JB_VM_STDERR : JB_VM_STDOUT);
    else if (*kind != JB_SAY_GO &&
             !(*kind == JB_SAY_INPUT_END &&
               jb_say_body(body, &r->streams.input_ends, sizeof r->streams.input_ends)))
        return jb_fail(err, JB_E_MALFORMED, "the monitor said what it should not (%u)", *kind);
    return JB_OK;
}

/* Only for the report: the kernel holds the limit. */
static jb_status look_at_memory(running *r, jb_jail_usage *usage, jb_error *err)
{
    JB_TRY(jb_jail_measure(r->jail, usage, err));
    r->peak_memory_bytes = jb_max(r->peak_memory_bytes, usage->memory_bytes);
    r->next_look_us = jb_steady_us() + LOOK_US;
    return JB_OK;
}

static jb_status attend(running *r, jb_error *err)
{
    enum { NEWS = JB_VM_RELAYS, CALLS, NETWORK, CONTROL, WAITS };
    jb_jail *jail = r->jail;
    struct pollfd waits[WAITS] = {
        [NEWS] = { jail->control, POLLIN, 0 },
        [CALLS] = { r->calls_over ? -1 : jail->listener, POLLIN, 0 },
        [NETWORK] = jb_agent_net_wait(r->net),
        [CONTROL] = { r->voice->lane, POLLIN, 0 },
    };
    jb_agent_streams_waits(&r->streams, waits);
    if (poll(waits, WAITS, LOOK_US / 1000) < 0)
        return errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot wait for the unit");
    uint32_t kind = 0;
    if (waits[CONTROL].revents)
        JB_TRY(obey(r, &kind, err));
    while (r->still)
        JB_TRY(obey(r, &kind, err));
    if (kind == JB_SAY_GO) /* what was waited for is long past */
        return JB_OK;
    jb_agent_streams_step(&r->streams, waits);
    if (waits[JB_VM_LOAN].revents)
        jb_agent_streams_tell_taken(&r->streams, r->voice);
    if (waits[NEWS].revents)
        jb_jail_hear(jail);
    if (waits[NETWORK].revents)
        jb_agent_net_step(r->net);
    if (waits[CALLS].revents & POLLIN)
        jb_broker_serve(&r->broker);
    else if (waits[CALLS].revents & POLLHUP)
        r->calls_over = true;
    if (r->broker.tamper)
        jb_jail_end(jail);
    else if (jail->loaded && !jail->ended)
        jb_jail_judge(jail,
                      jb_witness_admits_loaded(r->witness) && jb_broker_admits_loaded(&r->broker));
    int32_t stop = jb_jail_take_stop(jail);
    if (stop)
        jb_voice_say(r->voice, JB_SAY_STOPPED, jb_bytes_of(&stop, sizeof stop));
    jb_agent_denied_say(&r->denied, r->voice);
    jb_jail_usage usage;
    return jb_steady_us() < r->next_look_us ? JB_OK : look_at_memory(r, &usage, err);
}

/* What the unit left unread is part of the id. */
static jb_status finish_input(running *r, jb_error *err)
{
    jb_relay *input = &r->streams.relays[JB_VM_STDIN];
    jb_relay_abandon(input);
    while (input->reading && input->read_bytes < r->streams.input_ends) {
        struct pollfd waits[] = { jb_relay_wait(input), { r->voice->lane, POLLIN, 0 } };
        uint32_t kind = 0;
        jb_voice_say(r->voice, JB_SAY_TAKEN, jb_bytes_of(&input->read_bytes, sizeof(uint64_t)));
        if (poll(waits, JB_COUNT(waits), -1) < 0 && errno != EINTR)
            return jb_fail_errno(err, "cannot wait for stdin");
        if (waits[0].revents)
            jb_relay_step(input);
        if (waits[1].revents)
            JB_TRY(obey(r, &kind, err));
    }
    return JB_OK;
}

static jb_status conclude(running *r, jb_error *err)
{
    jb_jail_usage usage;
    JB_TRY(look_at_memory(r, &usage, err));
    if (r->jail->failed && !usage.out_of_memory)
        return jb_jail_failure(r->jail, err);
    jb_guest_end end = {
        .wait_status = r->jail->end.value,
        .peak_memory_bytes = r->peak_memory_bytes,
        .cause = r->broker.tamper      ? JB_END_TAMPER
                 : usage.out_of_memory ? JB_END_OUT_OF_MEMORY
                                       : JB_END_BY_ITSELF,
    };
    jb_agent_files_settle(JB_AGENT_FILES);
    jb_agent_streams_tell_taken(&r->streams, r->voice);
    jb_agent_streams_drain(&r->streams, &end);
    if (jb_witness_needs_input(r->witness))
        JB_TRY(finish_input(r, err));
    jb_agent_net_finish(r->net);
    jb_witness_conclude(r->witness, &end);
    jb_voice_say(r->voice, JB_SAY_ENDED, jb_bytes_of(&end, sizeof end));
    return JB_OK;
}

jb_status jb_agent_run(jb_arena *arena, const int lanes[JB_LANES], jb_agent_files *files,
                       jb_voice *voice, const jb_guest_setting *setting,
                       const jb_agent_order *order, jb_agent_witness *witness, jb_jail *ahead,
                       jb_error *err)
{
    running *r = jb_arena_array(arena, 1, sizeof *r);
    JB_TRY(jb_arena_check(arena, err));
    r->arena = r->denied.denials.arena = arena;
    r->files = files;
    r->voice = voice;
    r->jail = ahead;
    r->witness = witness;
    JB_TRY(build(r, lanes, setting, order, err));
    jb_voice_say(voice, JB_SAY_READY, (jb_bytes){ 0 });
    for (uint32_t kind = 0; kind != JB_SAY_GO;)
        JB_TRY(obey(r, &kind, err));
    JB_TRY(jb_jail_start(r->jail, setting->foreground, err));
    r->next_look_us = jb_steady_us() + LOOK_US;
    while (!r->jail->ended)
        JB_TRY(attend(r, err));
    return conclude(r, err);
}
