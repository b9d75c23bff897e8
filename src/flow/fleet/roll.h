/* A fleet's items, and what has become of each. It is kept in files that have no name, so memory
 * does not grow with their number, and every command makes it anew. */
#pragma once

#include "flow/fleet/terms.h"

typedef struct {
    uint64_t text_at, text_bytes;
    uint64_t bundle_at, bundle_bytes; /* in the journal; no bytes until the item is finished */
    jb_id attestation_id;
} jb_roll_row;

typedef struct {
    int texts_fd, rows_fd; /* start them at -1 */
    uint64_t count;
    uint64_t padded_line; /* the first that ends in a space or a tab, or zero */
    jb_id id;             /* of the items, each with a newline */
} jb_roll;

/* Reads one item a line. Blank lines, a byte order mark and carriage returns before a newline are
 * dropped. The files are made in `folder_fd`. */
JB_MUST_USE jb_status jb_roll_make(int folder_fd, int list_fd, jb_roll *roll, jb_error *err);

/* `number` is from 1 to the count. */
JB_MUST_USE jb_status jb_roll_get(const jb_roll *roll, uint64_t number, jb_roll_row *out,
                                  jb_error *err);
JB_MUST_USE jb_status jb_roll_put(const jb_roll *roll, uint64_t number, const jb_roll_row *row,
                                  jb_error *err);
JB_MUST_USE jb_status jb_roll_text(jb_arena *arena, const jb_roll *roll, const jb_roll_row *row,
                                   const char **out, jb_error *err);

/* The first unfinished item after the one numbered `after`. */
JB_MUST_USE jb_status jb_roll_next(jb_arena *arena, const jb_roll *roll, uint64_t after,
                                   jb_fleet_item *out, jb_error *err);

void jb_roll_drop(jb_roll *roll);
