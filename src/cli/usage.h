/* The first step of a command whose mistakes in usage end with status 2. */
#pragma once

#include "cli/args.h"

/* Reads the command line, which may have from `least` to `most` words. False when the command is
 * over, because its help or a mistake has been printed: `exit_status` is then set. */
JB_MUST_USE bool jb_usage_read(jb_arena *arena, const jb_syntax *syntax, char *const *argv,
                               size_t least, size_t most, jb_args *out, int *exit_status);

/* The whole of a command that takes one word, and whose only other failure is a refusal. Gives the
 * exit status. */
int jb_usage_run(jb_arena *arena, const jb_syntax *syntax, char *const *argv,
                 jb_status (*work)(jb_arena *arena, const jb_args *args, jb_error *err));

/* Whether the option in that row of the table was given. */
bool jb_usage_has(const jb_args *args, size_t option);
