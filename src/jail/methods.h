/* Chooses how this host will hold each of a jail's limits. */
#pragma once

#include "jail/jail.h"

/* Makes the cgroups and the filter, and fills in `applied` and what init is to be told. */
JB_MUST_USE jb_status jb_methods_apply(jb_arena *arena, jb_jail *jail, jb_error *err);

/* From what init and the filter are to apply, and from nothing that was merely asked for. */
jb_tier jb_methods_tier(const jb_jail *jail);
