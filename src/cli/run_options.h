/* The options that `run` and `plan` share. */
#pragma once

#include "admit/request.h"
#include "cli/args.h"

typedef struct {
    jb_request request; /* its grants are settled */
    const char *bundle_path, *report_path, *grants_path, *journal_path;
    bool pooled; /* which any command but `run` refuses, with these words: */
    bool quiet, json, help;
} jb_run_options;

#define JB_POOL_IS_FOR_RUN "--pool is only for `joulebox run`: drop it"

/* The table for a command's syntax. Only the one for `plan` has --json. */
void jb_run_options_table(bool for_plan, jb_syntax *syntax);

/* Whether a command line is certain to need a jail, and to start nothing before that. It is quick,
 * so that the jail can be begun before the options are read. */
bool jb_run_options_need_jail(jb_arena *arena, const jb_syntax *syntax, char *const *argv);

/* JB_E_MALFORMED is a mistake in the command line itself, or in the grants file. */
JB_MUST_USE jb_status jb_run_options_read(jb_arena *arena, const jb_syntax *syntax,
                                          char *const *argv, jb_run_options *out, jb_error *err);

/* Puts a settled request back in the environment that `file` declares, with the image that it had
 * then. The caller has one thread and no key. */
JB_MUST_USE jb_status jb_run_options_reenter(jb_arena *arena, const char *file, const char *digest,
                                             jb_request *request, jb_error *err);
