/* Reads a sealed fleet's folder, an entry at a time: to check all of it, or to prove one item. */
#pragma once

#include "core/fleet.h"

typedef struct {
    const char *folder;
    void (*progress)(void *context, uint64_t done, uint64_t all);
    void *context;
} jb_fleet_audit;

/* The record, every bundle, the root and the sums. `out->sums` is set in any case. The items'
 * output is checked too unless its whole folder is missing, and `*output_missing` says whether
 * there was any then. */
JB_MUST_USE jb_status jb_fleet_verify_all(jb_arena *arena, const jb_fleet_audit *audit,
                                          const jb_expect *expect, jb_fleet *out,
                                          bool *output_missing, jb_error *err);

/* The proof of the first entry that has `item`, or if that is NULL of the one with `number`. It
 * needs no key, and checks only that the entries lead to the record's root. */
JB_MUST_USE jb_status jb_fleet_prove(jb_arena *arena, const jb_fleet_audit *audit, const char *item,
                                     uint64_t number, jb_json **out, jb_error *err);
