#include "supervisor/slot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "broker/broker.h"
#include "host/clock.h"
#include "host/file.h"

#include "broker/unwatched.h"
#include "supervisor/microvm.h"

_Static_assert((int)JB_VM_CLAIM_FDS == (int)JB_COMMAND_WORDS, "a monitor gets all but the words");

jb_status jb_slot_admits(const jb_plan *plan, jb_error *err)
{
    const jb_admitted *admitted = plan->admitted;
    if (plan->jail.boundary != JB_BOUNDARY_JAIL)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a run at %s has no jail to keep warm: use --tier S2, or no pool",
                       jb_tier_names[admitted->tier]);
    if (admitted->tier >= JB_S6)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a pool keeps no confidential guests: use --tier S5, or no pool");
    if (admitted->grants.compute.devices & ~(1U << JB_CPU | 1U << JB_SIMD))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a slot would hold its accelerator, whose idle power is not modelled: drop "
                       "--device, or use no pool");
    return JB_OK;
}

/* Serves the monitor's calls until it says that its guest is ready, or ends. */
static jb_status attend_boot(jb_jail *jail, jb_broker *broker, jb_error *err)
{
    enum { NEWS, CALLS, PORCH, WAITS };
    int porch = jail->setup.handles[JB_HANDLE_PORCH];
    for (bool calls_over = false, silent = false; !jail->ended;) {
        struct pollfd waits[WAITS] = {
            [NEWS] = { jail->control, POLLIN, 0 },
            [CALLS] = { calls_over ? -1 : jail->listener, POLLIN, 0 },
            [PORCH] = { silent ? -1 : porch, POLLIN, 0 },
        };
        if (poll(waits, WAITS, -1) < 0 && errno != EINTR)
            return jb_fail_errno(err, "cannot wait for the guest");
        if (waits[NEWS].revents)
            jb_jail_hear(jail);
        if (waits[CALLS].revents & POLLIN)
            jb_broker_serve(broker);
        else if (waits[CALLS].revents)
            calls_over = true;
        if (jail->loaded && !jail->ended)
            jb_jail_judge(jail, jb_broker_admits_loaded(broker));
        if (broker->tamper)
            return jb_fail(err, JB_E_DENIED, "the guest's monitor was ended: %s", broker->tamper);
        char byte = 0;
        silent |= waits[PORCH].revents && recv(porch, &byte, 1, 0) != 1;
        if (waits[PORCH].revents && !silent && jail->listener >= 0)
            return JB_OK;
    }
    return JB_OK;
}

static jb_status boot(jb_arena *arena, const jb_plan *plan, jb_jail *jail, jb_error *err)
{
    jb_run run = { .denials.arena = arena };
    JB_AUTO(jb_net_drop) jb_net *net = NULL;
    JB_TRY(jb_net_open(arena, &plan->net, jail, &run.denials, &run.notes, &net, err));
    ((jb_microvm *)plan->monitor)->awaits_claim = true;
    JB_TRY(plan->engine->hand_over(arena, plan, jail, err));
    jb_broker broker = jb_broker_for(jail, &run.denials, (jb_socket_broker){ jb_net_serve, net });
    broker.absence = JB_UNWATCHED;
    broker.programs = (jb_programs){
        .policy = plan->execs,
        .layout = &plan->jail.layout,
        .denials = &run.denials,
        .ids = { .arena = arena, .lasting = -1, .pause = jb_unwatched_go_on },
    };
    JB_TRY(jb_jail_start(jail, false, err));
    jb_status attended = attend_boot(jail, &broker, err);
    jb_broker_finish(&broker);
    JB_TRY(attended);
    if (jail->failed)
        return jb_jail_failure(jail, err);
    if (!jail->ended)
        return JB_OK;
    JB_TRY(plan->engine->conclude(arena, plan, &run, err));
    return jb_fail(err, JB_E_SYSTEM, "the guest stopped before it was ready");
}

static jb_status warm_guest(jb_arena *arena, const jb_plan *plan, jb_jail *jail,
                            jb_slot_usage *usage, jb_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return jb_fail_errno(err, "cannot make a socket");
    jail->setup.handles[JB_HANDLE_PORCH] = ends[0];
    const int streams[3] = { ends[1], JB_STREAM_NULL, JB_STREAM_NULL };
    jb_status status = jb_jail_build(arena, jail, &plan->jail, streams, true, err);
    close(ends[1]);
    JB_TRY(status);
    status = boot(arena, plan, jail, err);
    jb_jail_usage used = { 0 };
    jb_error later;
    if (jb_jail_measure(jail, &used, status == JB_OK ? err : &later) != JB_OK && status == JB_OK)
        return err->status;
    *usage = (jb_slot_usage){ used.cpu_us, used.memory_bytes };
    JB_TRY(status);
    jail->running = true;
    jail->warming_cpu_us = used.cpu_us;
    return jb_jail_hold(jail, true) ? JB_OK : jb_fail_errno(err, "cannot hold the guest");
}

/* Init's own time, most of which was set-up's, is in no cgroup of the unit's. */
static uint64_t cpu_us_of_init(const jb_jail *jail)
{
    char path[48];
    char text[512];
    uint64_t pid = 0;
    clockid_t clock = 0;
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", jail->init);
    return jb_file_peek(AT_FDCWD, path, text, sizeof text) && jb_field_number(text, "Pid:", &pid) &&
                   clock_getcpuclockid((pid_t)pid, &clock) == 0
               ? jb_clock_us(clock)
               : 0;
}

jb_status jb_slot_warm(jb_arena *arena, jb_plan *plan, jb_jail *jail, jb_slot_usage *usage,
                       jb_error *err)
{
    static const int streams[3] = { JB_STREAM_NULL, JB_STREAM_NULL, JB_STREAM_NULL };
    bool guest = plan->engine == &jb_microvm_engine;
    /* What init starts with stays in its memory, and is no business of the run that claims it. */
    if (!guest) {
        plan->jail.program = "";
        plan->jail.argv = plan->jail.environment = (jb_strings){ 0 };
    }
    jb_status status = guest ? warm_guest(arena, plan, jail, usage, err)
                             : jb_jail_build(arena, jail, &plan->jail, streams, false, err);
    usage->cpu_us += cpu_us_of_init(jail);
    return status;
}

jb_status jb_slot_claim(int line, uint64_t *idle_uj, jb_error *err)
{
    static const char claim = JB_SLOT_CLAIM;
    ssize_t got = send(line, &claim, 1, MSG_NOSIGNAL);
    while (got > 0 && (got = recv(line, idle_uj, sizeof *idle_uj, 0)) < 0 && errno == EINTR)
        got = 1;
    if (got != sizeof *idle_uj || *idle_uj == 0)
        return jb_fail(err, JB_E_SYSTEM,
                       "the pool did not record the claim, so nothing ran: see whether `joulebox "
                       "pool serve` still runs");
    return JB_OK;
}
