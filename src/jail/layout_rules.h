/* The last step of a layout: who enforces each place's modes. */
#pragma once

#include "jail/layout.h"

static inline bool jb_place_is_ours(const jb_place *place)
{
    return place->kind == JB_PLACE_SCAFFOLD || place->kind == JB_PLACE_SCRATCH;
}

/* Gives each place its Landlock rule, and leaves to the broker what no rule or mount can hold. */
void jb_layout_assign_rules(jb_layout *layout);
