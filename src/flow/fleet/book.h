/* A fleet's folder, held by its coordinator.
 *
 * Each finished item is one line of a journal, written in one call and never synced. That is safe
 * because nothing read back is believed: a resumed fleet verifies every line, and the output that
 * it names, as it would a node's. An item without such a line is run again. */
#pragma once

#include "flow/fleet/roll.h"
#include "keys/trusted.h"

#define JB_FLEET_NODES_FOLDER "nodes" /* in the state folder */

typedef struct {
    jb_arena *arena;
    jb_fleet_terms terms;
    const jb_fleet_front *front;
    const char *path;  /* resolved */
    const char *state; /* this host's state folder, absolute */
    int fd, work_fd, output_fd, journal_fd;
    uint64_t journal_bytes;
    jb_roll roll;
    jb_keys trusted, nodes; /* who may sign an item's bundle, and who has */
    uint64_t finished;
    jb_fleet_sums sums;
    unsigned complaints;
    bool sealed;
    jb_json *record; /* once it is */
    jb_fleet fleet;
} jb_book;

#define JB_NO_BOOK                \
    ((jb_book){ .fd = -1,         \
                .work_fd = -1,    \
                .output_fd = -1,  \
                .journal_fd = -1, \
                .roll = { .texts_fd = -1, .rows_fd = -1 } })

/* For a book that has its first four members. Makes the folder, or finds the same job in it. It
 * loads no key. `list_name` is for messages. */
JB_MUST_USE jb_status jb_book_open(jb_book *book, int list_fd, const char *list_name,
                                   jb_error *err);

/* Takes up what earlier commands finished. */
JB_MUST_USE jb_status jb_book_resume(jb_book *book, jb_error *err);

/* Runs the unfinished items on this host. */
JB_MUST_USE jb_status jb_book_run_here(jb_book *book, size_t jobs, jb_error *err);

/* Verifies and enters the whole lines of a node's file from `*offset` on, and advances that. Their
 * output is in `folder_fd`. A bad line is told of and passed over; one by a key that is not trusted
 * fails with JB_E_NOT_FOUND, since trusting the key would save its work. */
JB_MUST_USE jb_status jb_book_collect(jb_book *book, int fd, uint64_t *offset, int folder_fd,
                                      jb_error *err);

/* Writes the entries and the signed record, once every item is finished. It loads the key, so the
 * process must start no job from then on. */
JB_MUST_USE jb_status jb_book_seal(jb_book *book, jb_error *err);

/* Replaces a file of the folder by `document`, durably. */
JB_MUST_USE jb_status jb_book_write(jb_book *book, const char *name, const jb_json *document,
                                    jb_error *err);

/* Removes what only an unfinished fleet needs. */
void jb_book_tidy(jb_book *book);
void jb_book_drop(jb_book *book);
