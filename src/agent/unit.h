/* Runs the unit in a jail inside the guest. That jail holds what only the guest's kernel can see:
 * which programs run, how many processes there are, and the unit's share of the memory. */
#pragma once

#include "agent/files.h"
#include "agent/witness.h"

/* Returns once the unit's end has been said. A failure comes before anything of the unit ran.
 * `ahead` is from jb_agent_jail_ahead, or NULL. */
JB_MUST_USE jb_status jb_agent_run(jb_arena *arena, const int lanes[JB_LANES],
                                   jb_agent_files *files, jb_voice *voice,
                                   const jb_guest_setting *setting, const jb_agent_order *order,
                                   jb_agent_witness *witness, jb_jail *ahead, jb_error *err);
