/* Each tier, tried with a unit that does next to nothing. */
#include "cli/doctor_trial.h"
#include "cli/print.h"
#include "engine/unikernel/protocol.h"
#include "host/helper.h"

/* From S3 up a run is denied while other units hold every core, which says nothing of the host. */
static jb_finding not_run(jb_arena *arena, jb_status status, const jb_error *err)
{
    return jb_finding_of(arena, status == JB_E_DENIED ? JB_CHECK_UNTRIED : JB_CHECK_ABSENT, err);
}

jb_finding jb_check_jail(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, (jb_doctor_trial){ .script = "echo >/tmp/scratch" }, JB_NO_BREACH,
                         &run, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_FAILED, &err);
    doctor->jail_works = true;
    doctor->reading = run.reading;
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail = "a unit ran under namespaces, Landlock and seccomp" };
}

static jb_finding check_lower_tier(jb_arena *arena, jb_tier tier, const char *detail)
{
    jb_error err;
    jb_run run;
    if (jb_doctor_expect(arena, (jb_doctor_trial){ "(:)", .tier = &tier }, JB_NO_BREACH, &run,
                         &err) != JB_OK)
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
    jb_status status = jb_doctor_expect(
        arena, (jb_doctor_trial){ ":", .tier = &(jb_tier){ JB_S3 } }, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return not_run(arena, status, &err);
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
    jb_doctor_trial version = { "--version", .tier = &(jb_tier){ JB_S4 } };
    jb_status status =
        jb_helper_find(arena, JB_UK_PROGRAM, "tier S4 needs x86-64 and", &version.program, &err);
    if (status == JB_OK)
        status = jb_doctor_expect(arena, version, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return not_run(arena, status, &err);
    return (jb_finding){ JB_CHECK_WORKS, "a static program ran in a virtual machine", "kvm", NULL };
}

/* An emulated guest and a software report are stand-ins, and are not tried. */
static jb_finding try_guest(jb_doctor *doctor, jb_tier tier, const char *guest)
{
    enum { FIRST_BOOT_MS = 60000 };
    jb_arena *arena = doctor->arena;
    jb_error err;
    jb_run run;
    jb_doctor_trial wanted = { ":", .wall_time_ms = FIRST_BOOT_MS, .tier = &tier };
    jb_status status = jb_doctor_expect(arena, wanted, JB_NO_BREACH, &run, &err);
    if (status != JB_OK)
        return not_run(arena, status, &err);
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
