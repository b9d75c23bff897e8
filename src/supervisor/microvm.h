/* The Supervisor's side of a unit at S5: joulebox-vm runs in the jail, in place of its program.
 * engine/microvm/order.h has what passes between them. */
#pragma once

#include "engine/microvm/order.h"
#include "supervisor/engine.h"
#include "supervisor/guest.h"

/* The monitor, the machine's process and their threads. */
enum { JB_MONITOR_TASKS = 128 };

typedef struct {
    jb_guest guest;
    const char *unsaved; /* why a guest that should have been saved was not, or NULL */
    const char *program; /* joulebox-vm, as the host names it */
    struct stat program_info;
    const char *exchange_path, *work;
    bool awaits_claim; /* it is a pool's, and the order is not that of its run */
    int exchange;      /* open from the hand-over to the close */
    off_t denials_at;  /* in it */
} jb_microvm;

/* How many seconds a guest may say nothing. */
JB_MUST_USE jb_status jb_microvm_patience(const jb_machine *machine, uint32_t *out, jb_error *err);

/* Writes the exchange. */
JB_MUST_USE jb_status jb_microvm_hand_over(jb_arena *arena, const jb_plan *plan,
                                           const jb_jail *jail, jb_error *err);

/* Takes from the report what a guest may say: how its unit ended, unless the host ended it. */
JB_MUST_USE jb_status jb_microvm_conclude(jb_arena *arena, const jb_plan *plan, jb_run *run,
                                          jb_error *err);

void jb_microvm_explain(const jb_plan *plan, jb_misses *misses);
