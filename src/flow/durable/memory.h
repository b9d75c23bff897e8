/* A parked guest's memory in a snapshot. It is a folder of the image's pieces, in the order of
 * their names, so it is checked and exported as any other is. */
#pragma once

#include "flow/durable/snapshot.h"

/* Stores the file `fd`, sets the snapshot's `memory` and adds to its `entries` and `bytes`. `used`
 * gets each object. */
JB_MUST_USE jb_status jb_memory_take(jb_arena *arena, int fd, const jb_folder *objects,
                                     jb_snapshot *snapshot, jb_id_set *used, jb_error *err);

/* Writes the image to `fd`. Walk the snapshot first, which bounds its size. */
JB_MUST_USE jb_status jb_memory_restore(const jb_folder *objects, jb_id memory, int fd,
                                        jb_error *err);
