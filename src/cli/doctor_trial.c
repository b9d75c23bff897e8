#include "cli/doctor_trial.h"

#include "admit/system.h"
#include "cli/print.h"
#include "supervisor/engine.h"

static void lower(uint64_t *limit, uint64_t value)
{
    *limit = value ? value : *limit;
}

JB_PRINTF(1) static void tell_nobody(const char *format, ...)
{
    (void)format;
}

jb_status jb_doctor_try(jb_arena *arena, jb_doctor_trial wanted, jb_run *run, jb_error *err)
{
    jb_request request = { .cwd = "/" };
    jb_grants *grants = &request.grants;
    JB_TRY(jb_system_defaults(arena, &request, err));
    grants->compute.wall_time_ms =
        wanted.wall_time_ms ? wanted.wall_time_ms : JB_DOCTOR_BACKSTOP_MS;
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
    return jb_engine_run_aside(arena, &plan, run, err);
}

jb_status jb_doctor_expect(jb_arena *arena, jb_doctor_trial wanted, jb_breach breach, jb_run *run,
                           jb_error *err)
{
    JB_TRY(jb_doctor_try(arena, wanted, run, err));
    jb_outcome outcome = { .kind = breach ? JB_TERMINATED : JB_COMPLETED, .breach = breach };
    if (run->outcome.kind == outcome.kind && run->outcome.breach == breach)
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "a trial unit ended as %s, not as %s: try again when the host is less busy",
                   jb_outcome_text(arena, &run->outcome), jb_outcome_text(arena, &outcome));
}
