/* What the file server knows, as it is kept beside a parked guest. Only the build that wrote it
 * reads it, and takes it for the unit's own work: the monitor may have been taken over. */
#pragma once

#include "core/id.h"
#include "engine/microvm/files_server.h"

/* One for each node, after that of its folder; and a zeroed one at the end. Its name follows, then
 * its handles, and then its bytes if it is `copied`. */
typedef struct {
    uint32_t id, parent; /* no parent for the root, and for a file that has lost its name */
    uint32_t mode, name_len, handle_count, copied;
    uint64_t lookups;
    uint64_t shown; /* the inode number that the guest has seen */
    uint64_t size;
    jb_id contents; /* of a named file that is open, but not for writing; otherwise zero */
} jb_kept_node;

typedef struct {
    uint32_t fd, access, use;
} jb_kept_handle;

/* Stands for all the bytes of a file that is open for reading, or for the time of a large one. */
JB_MUST_USE bool jb_files_contents(int fd, const struct stat *info, jb_id *out);

/* A node's path, for a message. */
const char *jb_files_path(jb_files *files, const jb_node *node);
