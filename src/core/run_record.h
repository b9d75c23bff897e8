/* The run record (§13): a chain of signed segments, one a line. docs/durable.md has the bytes. */
#pragma once

#include "core/key.h"
#include "core/run_unit.h"
#include "core/snapshot.h"

#define JB_RUN_RECORD_PROFILE "sandbox.runrecord/1"
#define JB_RUN_RECORD_MAX_BYTES (256 * JB_MIB)

typedef enum {
    JB_STARTED,
    JB_EXECUTED,
    JB_INTERRUPTED, /* an execution that may have run, and left no evidence */
    JB_SUSPENDED,
    JB_RESUMED,
    JB_SEGMENT_KINDS,
} jb_segment_kind;

/* What a reader brings. */
typedef struct {
    const jb_public_key *keys;
    size_t key_count;
    /* Follow the chain, but check no signature and no bundle. It is for the state folder's own
     * copy, which whoever could change could also sign. */
    bool own;
    const jb_id *unit_id; /* the run that it must be of, or NULL */
    const jb_id *head;    /* one that it must have reached, or NULL */
    jb_json *listing;     /* an array that gets each segment in brief, or NULL */
} jb_run_expect;

/* Where a chain stands. Zeroed, it is empty. */
typedef struct {
    jb_run_unit unit;
    jb_id unit_id, grants_id, head;
    uint64_t segments, executions, interruptions, suspensions, tampered;
    uint64_t started_at_us, suspended_at_us;
    uint64_t executed_uj, idle_uj;
    bool suspended;
    jb_snapshot snapshot; /* the last, if there have been `suspensions` */
} jb_run_record;

/* Each kind has only its own members. */
typedef struct {
    jb_segment_kind kind;
    uint64_t at_us;
    const jb_run_unit *unit;
    const jb_json *bundle; /* its challenge is the head before it */
    jb_snapshot snapshot;
} jb_segment;

jb_id jb_run_genesis(jb_id unit_id, jb_id grants_id);

/* Reads whole lines. The result lives in `arena`, and borrows nothing. JB_E_NOT_FOUND means that a
 * segment names a key that is not trusted. */
JB_MUST_USE jb_status jb_run_record_read(jb_arena *arena, jb_bytes lines,
                                         const jb_run_expect *expect, jb_run_record *out,
                                         jb_error *err);

/* Signs the next segment, and adds it to `record` as a reader with `expect` would. So no line is
 * ever made that one would refuse. */
JB_MUST_USE jb_status jb_run_record_extend(jb_arena *arena, jb_run_record *record,
                                           const jb_segment *segment, const jb_signer *signer,
                                           const jb_run_expect *expect, jb_bytes *line,
                                           jb_error *err);

/* What the present suspension has cost by then; zero when there is none. */
uint64_t jb_run_record_parked_uj(const jb_run_record *record, uint64_t now_us);
