/* This host's public key, for a process that starts jobs. */
#pragma once

#include "base/arena.h"
#include "core/key.h"

/* Makes the key on first use. A child reads its file, since the caller's memory is what each job's
 * Supervisor starts from. */
JB_MUST_USE jb_status jb_own_key_learn(jb_arena *arena, jb_public_key *out, jb_error *err);
