#include "cli/run_summary.h"

#include "admit/hints.h"
#include "base/text.h"
#include "cli/print.h"

enum { DENIALS_SHOWN = 5 };

static void say_breach(jb_arena *arena, const jb_grants *grants, const jb_run *run)
{
    switch (run->outcome.breach) {
    case JB_BREACH_ENERGY:
        jb_say("the unit used its energy budget of %s: raise --energy",
               jb_energy_text(arena, grants->compute.energy_budget_uj));
        break;
    case JB_BREACH_CPU_TIME:
        jb_say("the unit used its %s of CPU time: raise --cpu-time",
               jb_duration_text(arena, grants->compute.cpu_time_ms * 1000));
        break;
    case JB_BREACH_WALL_TIME:
        jb_say("the unit did not end within %s: raise --timeout",
               jb_duration_text(arena, grants->compute.wall_time_ms * 1000));
        break;
    case JB_BREACH_MEMORY:
        jb_say("the unit needed more than %s of memory: raise --memory",
               jb_size_text(arena, grants->compute.memory_bytes));
        break;
    case JB_BREACH_TAMPER:
        jb_say("no verifier will accept this run: %s", run->tamper);
        break;
    case JB_BREACH_CANCELLED:
    case JB_NO_BREACH:
        break;
    }
}

static void say_denial(jb_arena *arena, const jb_denial *denial)
{
    jb_say("denied %s%s: allow it %s %s", denial->target,
           denial->id ? jb_arena_format(arena, " (%s)", denial->id) : "",
           jb_starts_with(denial->allow_with, JB_WITHOUT) ? "by running" : "with",
           denial->allow_with);
}

/* Programs try to write caches and go on without, so a run that completed is not told of those. */
static void say_denials(jb_arena *arena, const jb_run *run)
{
    size_t told = 0;
    for (size_t i = 0; i < run->denials.count; i++) {
        const jb_denial *denial = &run->denials.items[i];
        if (run->outcome.kind == JB_COMPLETED && strcmp(denial->resource, "storage") == 0)
            continue;
        if (told++ < DENIALS_SHOWN)
            say_denial(arena, denial);
    }
    if (told > DENIALS_SHOWN)
        jb_say("and %zu more denials: --report lists them", told - DENIALS_SHOWN);
}

void jb_run_explanation_say(jb_arena *arena, const jb_run *run)
{
    for (size_t i = 0; i < run->denials.count; i++)
        say_denial(arena, &run->denials.items[i]);
    if (run->denials.count == JB_DENIALS_MAX)
        jb_say("only %d denials are listed: allow these, and run it again", JB_DENIALS_MAX);
    else if (run->denials.count == 0)
        jb_say("nothing was denied that a grant would allow");
}

void jb_run_summary_say(jb_arena *arena, const jb_plan *plan, const jb_run *run)
{
    for (size_t i = 0; i < run->notes.count; i++)
        jb_say("%s", run->notes.items[i]);
    for (size_t i = 0; i < run->injection_notes.count; i++)
        jb_say("%s", run->injection_notes.items[i]);
    if (!plan->jail.explained)
        say_denials(arena, run);
    if (run->outcome.kind == JB_TERMINATED)
        say_breach(arena, &plan->admitted->grants, run);
    if ((run->outcome.kind == JB_FAILED_EXIT || run->outcome.kind == JB_FAILED_TRAP) &&
        !run->needs.count) {
        jb_strings hints = jb_hints(arena, plan->admitted);
        for (size_t i = 0; i < hints.count; i++)
            jb_say("hint: %s", hints.items[i]);
    }
    const char *idle =
        run->idle_uj ? jb_arena_format(arena, " and %s idle", jb_energy_text(arena, run->idle_uj))
                     : "";
    jb_say("%s at %s in %s, %s (%s)%s, attestation %s", jb_outcome_text(arena, &run->outcome),
           jb_tier_names[plan->admitted->tier], jb_duration_text(arena, run->usage.wall_us),
           jb_energy_text(arena, run->reading.charged_uj), jb_reading_basis(&run->reading), idle,
           jb_id_format(run->attestation_id).text);
}
