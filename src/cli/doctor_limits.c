/* The checks of the limits. Each unit is harmless even if the limit that it tries does nothing: it
 * takes bounded memory and processes, and another limit ends it. */
#include "base/number.h"
#include "cli/doctor_trial.h"
#include "cli/print.h"

#define SPIN "while :; do :; done"

/* Doubles a string up to 64 MiB, and holds it. */
#define SWELL "x=x; i=0; while [ $i -lt 26 ]; do x=$x$x; i=$((i + 1)); done; " SPIN

/* Nine processes at once. */
#define NEST "f() { [ $1 = 0 ] && return; (f $(($1 - 1))) || exit; }; f 8"

/* A scope holds joulebox itself, so no group beneath it can have the memory controller. */
#define SUBTREE_REMEDY "name a delegated cgroup subtree in JOULEBOX_CGROUP"
#define CGROUP_REMEDY "start it as `systemd-run --user --scope joulebox ...`, or " SUBTREE_REMEDY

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

jb_finding jb_check_throttle(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(doctor->arena, (jb_doctor_trial){ ":", .max_iops = 10000 }, JB_NO_BREACH,
                         &run, &err) != JB_OK)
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
    const jb_doctor_trial wanted = { SPIN, .cpu_time_ms = 20 };
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, wanted, JB_BREACH_CPU_TIME, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return held_by(arena, run.applied.cpu_time,
                   stopped_at(arena, jb_duration_text(arena, wanted.cpu_time_ms * 1000),
                              jb_duration_text(arena, run.usage.cpu_us)));
}

jb_finding jb_check_wall_time(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const jb_doctor_trial wanted = { SPIN, .wall_time_ms = 20,
                                     .cpu_time_ms = JB_DOCTOR_BACKSTOP_MS };
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, wanted, JB_BREACH_WALL_TIME, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail =
                             stopped_at(arena, jb_duration_text(arena, wanted.wall_time_ms * 1000),
                                        jb_duration_text(arena, run.usage.wall_us)) };
}

jb_finding jb_check_memory(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const jb_doctor_trial wanted = { SWELL, .memory_bytes = 8 * JB_MIB };
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, wanted, JB_BREACH_MEMORY, &run, &err) != JB_OK)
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
    if (jb_doctor_expect(arena, (jb_doctor_trial){ NEST, .max_processes = 16 }, JB_NO_BREACH, &run,
                         &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    uint64_t ample_ms = 200 + 10 * run.usage.wall_us / 1000;
    if (jb_doctor_try(arena,
                      (jb_doctor_trial){ NEST, .max_processes = 4, .wall_time_ms = ample_ms }, &run,
                      &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    if (run.outcome.kind == JB_COMPLETED)
        return (jb_finding){ JB_CHECK_FAILED, "9 processes ran under a limit of 4",
                             jb_method_names[run.applied.processes], CGROUP_REMEDY };
    return held_by(arena, run.applied.processes, "a limit of 4 kept a unit from having 9");
}

jb_finding jb_check_energy(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    const jb_doctor_trial wanted = { SPIN, .energy_uj = 50000 };
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, wanted, JB_BREACH_ENERGY, &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail = stopped_at(arena, jb_energy_text(arena, wanted.energy_uj),
                                              jb_energy_text(arena, run.reading.charged_uj)) };
}
