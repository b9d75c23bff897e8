/* The checks that run a unit. Each unit is harmless even if the limit that it tries does nothing:
 * it takes bounded memory and processes, and another limit ends it. */
#include <signal.h>

#include "admit/system.h"
#include "base/number.h"
#include "cli/doctor.h"
#include "cli/print.h"
#include "engine/unikernel/protocol.h"
#include "host/fd.h"
#include "host/helper.h"
#include "host/socket.h"

enum { BACKSTOP_MS = 5000 };

#define SPIN "while :; do :; done"

/* Doubles a string up to 64 MiB, and holds it. */
#define SWELL "x=x; i=0; while [ $i -lt 26 ]; do x=$x$x; i=$((i + 1)); done; " SPIN

/* Nine processes at once. */
#define NEST "f() { [ $1 = 0 ] && return; (f $(($1 - 1))) || exit; }; f 8"

/* A scope holds joulebox itself, so no group beneath it can have the memory controller. */
#define SUBTREE_REMEDY "name a delegated cgroup subtree in JOULEBOX_CGROUP"
#define CGROUP_REMEDY "start it as `systemd-run --user --scope joulebox ...`, or " SUBTREE_REMEDY

/* Zero leaves the default. */
typedef struct {
    const char *script;
    uint64_t cpu_time_ms, wall_time_ms, memory_bytes, max_processes, energy_uj, max_iops;
    const jb_tier *tier;
    bool browser;
    unsigned devices;
    uint64_t display_side;
    uint16_t vnc_port;
    const char *program; /* in place of the shell, with `script` as its one argument */
} trial;

static void lower(uint64_t *limit, uint64_t value)
{
    *limit = value ? value : *limit;
}

JB_PRINTF(1) static void tell_nobody(const char *format, ...)
{
    (void)format;
}

static jb_status try(jb_arena *arena, trial wanted, jb_run *run, jb_error *err)
{
    jb_request request = { .cwd = "/" };
    jb_grants *grants = &request.grants;
    jb_system_defaults(arena, &request);
    grants->compute.wall_time_ms = wanted.wall_time_ms ? wanted.wall_time_ms : BACKSTOP_MS;
    lower(&grants->compute.cpu_time_ms, wanted.cpu_time_ms);
    lower(&grants->compute.memory_bytes, wanted.memory_bytes);
    lower(&grants->compute.energy_budget_uj, wanted.energy_uj);
    lower(&grants->process.max_processes, wanted.max_processes);
    grants->storage.max_iops = wanted.max_iops;
    grants->browser.enabled = wanted.browser;
    grants->compute.devices |= wanted.devices;
    grants->display.enabled = wanted.display_side > 0;
    grants->display.max_width = grants->display.max_height = wanted.display_side;
    grants->display.vnc = wanted.vnc_port != 0;
    request.vnc = (jb_vnc_request){ wanted.vnc_port, tell_nobody, .on_stderr = false };
    if (wanted.tier)
        jb_grants_ask_tier(arena, grants, *wanted.tier);
    grants->process.exec = !wanted.tier;
    jb_strings_add(arena, &request.argv, wanted.program ? wanted.program : "/bin/sh");
    if (!wanted.program)
        jb_strings_add(arena, &request.argv, "-c");
    jb_strings_add(arena, &request.argv, wanted.script);
    jb_plan plan;
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_grants_settle(grants, err));
    JB_TRY(jb_plan_make(arena, &request, &plan, err));
    /* A trial takes over the signals, and Ctrl-C is meant for the whole command. */
    sigset_t before;
    sigprocmask(SIG_BLOCK, NULL, &before);
    jb_status status = jb_run_trial(arena, &plan, run, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (run->cancel_signal)
        raise(run->cancel_signal);
    return status;
}

/* Runs a unit that must be terminated for `breach`, or must complete when that is none. */
static jb_status expect(jb_arena *arena, trial wanted, jb_breach breach, jb_run *run, jb_error *err)
{
    JB_TRY(try(arena, wanted, run, err));
    jb_outcome outcome = { .kind = breach ? JB_TERMINATED : JB_COMPLETED, .breach = breach };
    if (run->outcome.kind == outcome.kind && run->outcome.breach == breach)
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "a trial unit ended as %s, not as %s: try again when the host is less busy",
                   jb_outcome_text(arena, &run->outcome), jb_outcome_text(arena, &outcome));
}

static jb_finding held_by(jb_arena *arena, jb_method method, const char *detail)
{
    const char *cost = method == JB_BY_TRACING  ? "debuggers and LeakSanitizer do not work inside"
                       : method == JB_BY_CENSUS ? "kernel memory is not counted"
                                                : NULL;
    if (!cost)
        return (jb_finding){ JB_CHECK_WORKS, detail, jb_method_names[method], NULL };
    return (jb_finding){ JB_CHECK_LIMITED, jb_arena_format(arena, "%s, but %s", detail, cost),
                         jb_method_names[method],
                         method == JB_BY_CENSUS ? SUBTREE_REMEDY : CGROUP_REMEDY };
}

static const char *stopped_at(jb_arena *arena, const char *limit, const char *used)
{
    return jb_arena_format(arena, "a limit of %s stopped a unit at %s", limit, used);
}

jb_finding jb_check_jail(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    if (expect(arena, (trial){ .script = "echo >/tmp/scratch" }, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    doctor->jail_works = true;
    doctor->reading = run.reading;
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail = "a unit ran under namespaces, Landlock and seccomp" };
}

jb_finding jb_check_browser(jb_doctor *doctor)
{
    enum { COLD_START_MS = 60000 };
    jb_error err;
    jb_run run;
    trial version = { "chromium --version", .wall_time_ms = COLD_START_MS, .browser = true };
    if (expect(doctor->arena, version, JB_NO_BREACH, &run, &err) != JB_OK)
        return (jb_finding){ JB_CHECK_ABSENT, "`chromium --version` fails in a jail",
                             .remedy = "apt install chromium" };
    return (jb_finding){ JB_CHECK_WORKS, .detail = "chromium gave its version in a jail" };
}

jb_finding jb_check_display(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    trial wanted = { .script = "test \"$DISPLAY\"", .display_side = 64 };
    if (expect(doctor->arena, wanted, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, "an X server started in a jail of its own", "Xvfb", NULL };
}

static jb_status find_free_port(uint16_t *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    jb_peer at = { jb_address_localhost(true), 0 };
    if (fd < 0 || !jb_socket_listen(fd, at) || !jb_socket_name(fd, &at))
        return jb_fail_errno(err, "cannot find a free port on the loopback");
    *out = at.port;
    return JB_OK;
}

jb_finding jb_check_vnc(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    trial wanted = { .script = ":", .display_side = 64 };
    if (find_free_port(&wanted.vnc_port, &err) != JB_OK ||
        expect(doctor->arena, wanted, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, "a VNC server started in a jail of its own", "TigerVNC",
                         NULL };
}

static jb_finding check_lower_tier(jb_arena *arena, jb_tier tier, const char *detail)
{
    jb_error err;
    jb_run run;
    if (expect(arena, (trial){ "(:)", .tier = &tier }, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, .detail = detail };
}

jb_finding jb_check_plain(jb_doctor *doctor)
{
    return check_lower_tier(doctor->arena, JB_S0, "a unit ran as a plain process, with limits");
}

jb_finding jb_check_bare(jb_doctor *doctor)
{
    return check_lower_tier(doctor->arena, JB_S1, "a unit ran under Landlock and seccomp");
}

jb_finding jb_check_partition(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    jb_status status =
        expect(arena, (trial){ ":", .tier = &(jb_tier){ JB_S3 } }, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return jb_finding_of(arena, status == JB_E_DENIED ? JB_CHECK_UNTRIED : JB_CHECK_ABSENT,
                             &err);
    const jb_applied *applied = &run.applied;
    return (jb_finding){
        JB_CHECK_WORKS,
        .detail =
            jb_arena_format(arena, "a unit had a core by %s, a quota by %s and I/O by %s",
                            jb_method_names[applied->cores], jb_method_names[applied->cpu_quota],
                            jb_method_names[applied->io_share]),
    };
}

/* The monitor is the one static program that is sure to be there, so it is its own guest. */
jb_finding jb_check_unikernel(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    trial version = { "--version", .tier = &(jb_tier){ JB_S4 } };
    jb_status status =
        jb_helper_find(arena, JB_UK_PROGRAM, "tier S4 needs x86-64 and", &version.program, &err);
    if (status == JB_OK)
        status = expect(arena, version, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return jb_finding_of(arena, status == JB_E_DENIED ? JB_CHECK_UNTRIED : JB_CHECK_ABSENT,
                             &err);
    return (jb_finding){ JB_CHECK_WORKS, "a static program ran in a virtual machine", "kvm", NULL };
}

/* An emulated guest and a software report are stand-ins, and are not tried. */
static jb_finding try_guest(jb_doctor *doctor, jb_tier tier, const char *guest)
{
    enum { FIRST_BOOT_MS = 60000 };
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    trial wanted = { ":", .wall_time_ms = FIRST_BOOT_MS, .tier = &tier };
    jb_status status = expect(arena, wanted, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return jb_finding_of(arena, status == JB_E_DENIED ? JB_CHECK_UNTRIED : JB_CHECK_ABSENT,
                             &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         jb_arena_format(arena, "a unit ran in %s, in %s", guest,
                                         jb_duration_text(arena, run.usage.wall_us)),
                         run.enforcement.mechanism.runtime, NULL };
}

jb_finding jb_check_guest(jb_doctor *doctor)
{
    return try_guest(doctor, JB_S5, "a Linux guest");
}

/* A trial is not sealed, so it has no report to verify. */
jb_finding jb_check_confidential(jb_doctor *doctor)
{
    return try_guest(doctor, JB_S6, "a guest that offers reports, though none was asked for");
}

jb_finding jb_check_sovereign(jb_doctor *doctor)
{
    return try_guest(doctor, JB_S7, "such a guest on a host with a locality");
}

jb_finding jb_check_throttle(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    if (expect(doctor->arena, (trial){ ":", .max_iops = 10000 }, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    bool writes = run.applied.throttle == JB_BY_CGROUP2 && run.applied.memory == JB_BY_CGROUP2;
    return (jb_finding){
        writes ? JB_CHECK_WORKS : JB_CHECK_LIMITED,
        writes ? "the kernel took a ceiling for the system's disks"
               : "the kernel took a ceiling, but --max-iops is refused beside a grant to write",
        .method = jb_method_names[run.applied.throttle],
    };
}

jb_finding jb_check_cpu_time(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const trial wanted = { SPIN, .cpu_time_ms = 20 };
    jb_error err;
    jb_run run;
    if (expect(arena, wanted, JB_BREACH_CPU_TIME, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return held_by(arena, run.applied.cpu_time,
                   stopped_at(arena, jb_duration_text(arena, wanted.cpu_time_ms * 1000),
                              jb_duration_text(arena, run.usage.cpu_us)));
}

jb_finding jb_check_wall_time(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const trial wanted = { SPIN, .wall_time_ms = 20, .cpu_time_ms = BACKSTOP_MS };
    jb_error err;
    jb_run run;
    if (expect(arena, wanted, JB_BREACH_WALL_TIME, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail =
                             stopped_at(arena, jb_duration_text(arena, wanted.wall_time_ms * 1000),
                                        jb_duration_text(arena, run.usage.wall_us)) };
}

jb_finding jb_check_memory(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const trial wanted = { SWELL, .memory_bytes = 8 * JB_MIB };
    jb_error err;
    jb_run run;
    if (expect(arena, wanted, JB_BREACH_MEMORY, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return held_by(arena, run.applied.memory,
                   jb_arena_format(arena, "a limit of %s stopped a unit",
                                   jb_size_text(arena, wanted.memory_bytes)));
}

/* A fork past the limit fails, which is no breach. So the same unit runs with room and without.
 * Where sh is bash, it would retry the fork for many seconds. */
jb_finding jb_check_processes(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    if (expect(arena, (trial){ NEST, .max_processes = 16 }, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    uint64_t ample_ms = 200 + 10 * run.usage.wall_us / 1000;
    if (try(arena, (trial){ NEST, .max_processes = 4, .wall_time_ms = ample_ms }, &run, &err) !=
        JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    if (run.outcome.kind == JB_COMPLETED)
        return (jb_finding){ JB_CHECK_FAILED, "9 processes ran under a limit of 4",
                             jb_method_names[run.applied.processes], CGROUP_REMEDY };
    return held_by(arena, run.applied.processes, "a limit of 4 kept a unit from having 9");
}

jb_finding jb_check_energy(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const trial wanted = { SPIN, .energy_uj = 50000 };
    jb_error err;
    jb_run run;
    if (expect(arena, wanted, JB_BREACH_ENERGY, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail = stopped_at(arena, jb_energy_text(arena, wanted.energy_uj),
                                              jb_energy_text(arena, run.reading.charged_uj)) };
}

/* For long enough that a sensor which takes ten values a second is believed. */
jb_status jb_doctor_hold_device(jb_arena *arena, jb_device_class class, jb_reading *out,
                                jb_error *err)
{
    jb_run run;
    trial wanted = { .script = "PATH=/usr/bin:/bin sleep 0.25", .devices = 1U << class };
    JB_TRY(expect(arena, wanted, JB_NO_BREACH, &run, err));
    *out = run.reading;
    return JB_OK;
}
