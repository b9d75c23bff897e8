/* An engine is a program of ours that runs inside the jail in place of the unit's, and runs that
 * in its turn. This is what the Supervisor does for one, in the order in which it does it. */
#pragma once

#include "broker/misses.h"
#include "supervisor/run.h"

struct jb_engine {
    /* The jail's tier is raised to this one, which the engine adds to a partition; or JB_S0. */
    jb_tier tier;

    /* Finds what it needs and sets the plan's state for it, or refuses with the remedy. */
    jb_status (*plan)(jb_arena *arena, const jb_request *request, jb_plan *plan, jb_error *err);

    /* Makes the engine the jail's program, and adds its files to the layout. */
    void (*plan_jail)(jb_arena *arena, jb_plan *plan, jb_layout_request *layout);

    /* Writes the order, between the building of the jail and its start. */
    jb_status (*hand_over)(jb_arena *arena, const jb_plan *plan, const jb_jail *jail,
                           jb_error *err);

    /* Adds what the engine reported to a run that has been measured. A failure means that the
     * unit's program never ran, so nothing is sealed. */
    jb_status (*conclude)(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err);

    /* Where the jail is `explained_inside`: adds the accesses that the unit missed. */
    void (*explain)(const jb_plan *plan, jb_misses *misses);

    void (*close)(const jb_plan *plan);
};

extern const jb_engine jb_wasm_engine;
extern const jb_engine jb_microvm_engine;
extern const jb_engine jb_unikernel_engine;

/* NULL for a program that the jail runs itself. */
const jb_engine *jb_engine_for(const jb_admitted *admitted);

/* Makes the file through which an engine gets its order and leaves its report. `path` is in the
 * jail's scratch. */
JB_MUST_USE jb_status jb_engine_exchange(jb_arena *arena, const jb_jail *jail, const char *path,
                                         int *out, jb_error *err);

/* Makes a FIFO beside that, whose name has `ending` added. Our end does not block. */
JB_MUST_USE jb_status jb_engine_fifo(jb_arena *arena, const jb_jail *jail, const char *path,
                                     const char *ending, int *out, jb_error *err);

/* jb_run_trial, for work that the planning of another run needs. It leaves the signals as they
 * were, and passes on one that cancelled it. */
JB_MUST_USE jb_status jb_engine_run_aside(jb_arena *arena, const jb_plan *plan, jb_run *run,
                                          jb_error *err);

/* JB_E_UNSUPPORTED, with the remedy, unless this user can open /dev/kvm. */
JB_MUST_USE jb_status jb_engine_check_kvm(jb_error *err);
