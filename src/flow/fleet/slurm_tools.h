/* Slurm's commands, found on PATH. An array is known only by its name. */
#pragma once

#include "base/list.h"

/* `options` go to sbatch before the name. */
JB_MUST_USE jb_status jb_slurm_submit(const char *name, const jb_strings *options, jb_bytes script,
                                      jb_error *err);

/* Whether a task waits or runs. Like the others, JB_E_UNSUPPORTED when the command is missing. */
JB_MUST_USE jb_status jb_slurm_is_live(const char *name, bool *out, jb_error *err);

JB_MUST_USE jb_status jb_slurm_cancel(const char *name, jb_error *err);
