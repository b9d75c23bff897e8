/* A saved guest wakes with the time and the random state that every other copy of it has. */
#pragma once

#include "engine/microvm/order.h"

/* Takes new ones from `setting`, also in a thread that has become the user. */
JB_MUST_USE jb_status jb_agent_refresh(const jb_guest_setting *setting, jb_error *err);
