/* What it takes to start a dynamic program of the system's in a jail that may not show /usr. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

/* Both are resolved. */
typedef struct {
    const char *program, *libraries;
    struct stat info; /* of the former */
} jb_loader;

/* The loader that `program` names, and the folder of that loader's C library. Both are NULL for a
 * static program. */
JB_MUST_USE jb_status jb_loader_find(jb_arena *arena, const char *program, jb_loader *out,
                                     jb_error *err);

/* `path` without links, since the jail follows none on the host. NULL if it is, or names nothing.
 */
const char *jb_tool_resolve(jb_arena *arena, const char *path, struct stat *info);

/* Text that changes when a file is replaced. */
const char *jb_tool_identity(jb_arena *arena, const struct stat *info);
