/* A warm slot (§15): a plan that was followed as far as it can be without a command.
 *
 * The run that claims one is its Supervisor from then on, and takes the one path as any other. */
#pragma once

#include "supervisor/plan.h"

/* What a run does with a slot is one byte on its line to the pool. A line that ends without one
 * evicts the slot. The pool answers the first with the slot's idle energy, as a uint64_t. */
enum { JB_SLOT_CLAIM = 'c', JB_SLOT_RETURN = 'r' };

/* JB_E_UNSUPPORTED, with the reason, for a plan that no slot can serve. */
JB_MUST_USE jb_status jb_slot_admits(const jb_plan *plan, jb_error *err);

typedef struct {
    uint64_t cpu_us; /* outside this process */
    uint64_t memory_bytes;
} jb_slot_usage;

/* Builds `jail`, which is from jb_jail_begin. A guest is booted too, and then held. Nothing of a
 * unit runs. `usage` is filled as far as things went. */
JB_MUST_USE jb_status jb_slot_warm(jb_arena *arena, jb_plan *plan, jb_jail *jail,
                                   jb_slot_usage *usage, jb_error *err);

/* At the last moment before the start, so that a run which is refused has claimed nothing. */
JB_MUST_USE jb_status jb_slot_claim(int line, uint64_t *idle_uj, jb_error *err);
