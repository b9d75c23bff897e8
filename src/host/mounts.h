/* The mount table, as this process sees it. */
#pragma once

#include "base/list.h"

typedef struct {
    const char *device; /* "major:minor" */
    const char *root;   /* the folder of that file system which is mounted */
    const char *point;
    const char *type;
    const char *options; /* of the file system, with commas between */
    const char *flags;   /* the same, of this mount alone */
} jb_mount;

/* A later mount covers an earlier one at the same point. */
typedef struct {
    jb_mount *items;
    size_t count;
} jb_mounts;

JB_MUST_USE jb_status jb_mounts_read(jb_arena *arena, jb_mounts *out, jb_error *err);

/* The mount that holds a resolved path. NULL in a chroot whose root is no mount. */
const jb_mount *jb_mounts_holding(const jb_mounts *mounts, const char *path);

/* `folder`, and then every path at which bind mounts show it or a part of it. */
jb_strings jb_mounts_aliases(jb_arena *arena, const jb_mounts *mounts, const char *folder);
