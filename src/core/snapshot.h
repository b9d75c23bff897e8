/* A snapshot of a durable run (§13), and the bytes of its folders. docs/durable.md has both. */
#pragma once

#include "base/number.h"
#include "core/id.h"

enum { JB_SNAPSHOT_MAX_DEPTH = 256, JB_SNAPSHOT_MAX_ENTRIES = 2000000, JB_SNAPSHOT_MAX_GIB = 64 };
#define JB_SNAPSHOT_MAX_FOLDER_BYTES (64 * JB_MIB)

typedef struct {
    jb_id files;             /* the top folder */
    uint64_t entries, bytes; /* of all that `files` leads to, counted at each use */
    bool has_memory, has_manifest;
    jb_id memory, manifest;
} jb_snapshot;

jb_json *jb_snapshot_json(jb_arena *arena, const jb_snapshot *snapshot);
JB_MUST_USE jb_status jb_snapshot_read(const jb_json *value, jb_snapshot *out, jb_error *err);
bool jb_snapshot_equal(const jb_snapshot *a, const jb_snapshot *b);

/* What keeping it costs, by the profile's model. Never zero. */
uint64_t jb_snapshot_idle_uj(const jb_snapshot *snapshot, uint64_t parked_us);

typedef enum { JB_ENTRY_FILE = 1, JB_ENTRY_FOLDER, JB_ENTRY_LINK, JB_ENTRY_PIPE } jb_entry_kind;

typedef struct {
    const char *name;
    jb_entry_kind kind;
    uint32_t mode; /* the nine permission bits */
    int64_t modified_s;
    uint32_t modified_ns;
    jb_id id; /* of its bytes, its entries or its target; a pipe has no bytes */
} jb_entry;

typedef struct {
    jb_entry *items; /* in the byte order of their names */
    size_t count;
} jb_entries;

JB_MUST_USE jb_status jb_entries_encode(jb_arena *arena, const jb_entries *entries, jb_bytes *out,
                                        jb_error *err);

/* Each name that it gives is a single one, of which the folder has no second. */
JB_MUST_USE jb_status jb_entries_decode(jb_arena *arena, jb_bytes bytes, jb_entries *out,
                                        jb_error *err);
