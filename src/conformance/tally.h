/* What came of the checks of one class or one tier. */
#pragma once

#include "base/list.h"

typedef struct {
    uint64_t passed;
    jb_strings failures; /* each names its check and the cause */
} jb_tally;

static inline void jb_tally_add(jb_arena *arena, jb_tally *tally, const char *check,
                                jb_status status, const jb_error *err)
{
    if (status == JB_OK)
        tally->passed++;
    else
        jb_strings_add(arena, &tally->failures, jb_arena_format(arena, "%s: %s", check, err->text));
}

/* Nothing passes by having had no check. */
static inline bool jb_tally_passes(const jb_tally *tally)
{
    return tally->passed > 0 && tally->failures.count == 0;
}
