/* A private folder in $TMPDIR. */
#pragma once

#include "base/arena.h"

/* `out` gets its resolved path. */
JB_MUST_USE jb_status jb_scratch_make(jb_arena *arena, const char **out, jb_error *err);

/* Accepts NULL. Says so on stderr if something is left. */
void jb_scratch_drop(const char **path);
