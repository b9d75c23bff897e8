/* A folder that a stranger's archive was unpacked in, and that no process is still changing. No
 * link in it is followed. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Makes `name` harmless and readable: only folders, files and links are left, with the mode 0755
 * or 0644. Adds what it takes on disk, a sparse file at its full size, to `size_bytes`. */
JB_MUST_USE jb_status jb_foreign_tree_settle(int dir_fd, const char *name, uint64_t *size_bytes,
                                             jb_error *err);
