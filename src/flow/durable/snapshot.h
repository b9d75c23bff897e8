/* From a workspace to a snapshot's objects, and back. Units have had their way with the first, and
 * another host may have made the second: no link is followed, and every size and count is bounded.
 */
#pragma once

#include "core/snapshot.h"
#include "store/objects.h"

/* Stores the newly opened folder `fd`, and sets the snapshot's `files`, `entries` and `bytes`.
 * `used` gets each object. */
JB_MUST_USE jb_status jb_snapshot_take(jb_arena *arena, int fd, const jb_folder *objects,
                                       jb_snapshot *snapshot, jb_id_set *used, jb_error *err);

/* Hears of each object before its first use. It can have no more than `max_bytes`. */
typedef jb_status jb_object_hook(void *context, jb_id id, uint64_t max_bytes, jb_error *err);

/* Checks all of a snapshot and, unless `into` is -1, writes it into that empty folder. `hook` may
 * be NULL. With one, the bytes of files are its to check. */
JB_MUST_USE jb_status jb_snapshot_walk(const jb_folder *objects, const jb_snapshot *snapshot,
                                       int into, jb_object_hook *hook, void *context,
                                       jb_error *err);
