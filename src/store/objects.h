/* A folder of files that are named by their ids, in hex. One writer at a time. Nothing here is
 * synced, and nothing is believed: each read checks the bytes against the id. */
#pragma once

#include "core/id.h"
#include "keys/folder.h"

/* A zeroed one is empty. */
typedef struct {
    jb_id *slots;
    size_t count, capacity;
    uint8_t key[16]; /* a unit chooses its files' ids, and must not choose their slots */
} jb_id_set;

/* Whether it was new. The id of all zeros, which no bytes are known to have, always is. */
bool jb_id_set_add(jb_arena *arena, jb_id_set *set, jb_id id);

/* Each stores the bytes unless an undamaged object has them. `fd` is at a regular file's start. */
JB_MUST_USE jb_status jb_object_put(const jb_folder *objects, jb_bytes bytes, jb_id *out,
                                    jb_error *err);
JB_MUST_USE jb_status jb_object_put_file(const jb_folder *objects, int fd, uint64_t size,
                                         jb_id *out, jb_error *err);

/* Stores the next `size` bytes of a stream, if they have that id. */
JB_MUST_USE jb_status jb_object_receive(const jb_folder *objects, int fd, uint64_t size, jb_id id,
                                        jb_error *err);

/* Start `fd` at -1. */
typedef struct {
    int fd;
    jb_id id;
    uint64_t size;
} jb_object;

JB_MUST_USE jb_status jb_object_open(const jb_folder *objects, jb_id id, jb_object *out,
                                     jb_error *err);
void jb_object_drop(jb_object *object);

/* Either may be called once, and checks the id. A `to` of -1 drops the bytes; with `holes` it is a
 * new file, in which runs of zeros take no room. What the second gives ends in a terminator. */
JB_MUST_USE jb_status jb_object_copy(const jb_object *object, int to, bool holes, jb_error *err);
JB_MUST_USE jb_status jb_object_read(jb_arena *arena, const jb_object *object, size_t max_bytes,
                                     jb_bytes *out, jb_error *err);

/* Removes every other file, as far as it can. */
void jb_objects_keep(const jb_folder *objects, const jb_id_set *wanted);
