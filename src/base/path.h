/* Absolute, normalised paths as text. Nothing here looks at a file system. */
#pragma once

#include "base/arena.h"

/* What follows `folder` in `path`, without a leading slash: "" when they are the same, NULL when
 * `path` is not inside `folder`. */
const char *jb_path_below(const char *path, const char *folder);

/* Whether `path` is `folder` or lies beneath it. */
static inline bool jb_path_within(const char *path, const char *folder)
{
    return jb_path_below(path, folder) != NULL;
}

/* Whether any text is a relative path with no part that is empty, "." or "..". */
bool jb_path_is_plain(const char *path);

const char *jb_path_join(jb_arena *arena, const char *folder, const char *name);

/* The parent of "/" is "/". */
const char *jb_path_parent(jb_arena *arena, const char *path);
const char *jb_path_name(const char *path);

/* An order in which a folder comes directly before all that is beneath it. */
int jb_path_compare(const char *a, const char *b);
