/* Logged runs, as commands name and describe them. */
#pragma once

#include "store/record.h"

/* Whether `word` has the look of `last`, or of an id or its start, with or without "b3:". */
bool jb_history_names_run(const char *word);

/* The line of the log that `word` names, unverified. Makes no state. */
JB_MUST_USE jb_status jb_history_find(jb_arena *arena, const char *word, jb_bytes *line,
                                      jb_error *err);

/* The bytes of one word of a verified unit's argv. */
const char *jb_argument_text(jb_arena *arena, const jb_json *argument);

/* The run's command line, quoted for a shell. */
const char *jb_claims_command_text(jb_arena *arena, const jb_claims *claims);

/* "2026-01-31 09:30:00", in UTC. */
const char *jb_claims_start_text(jb_arena *arena, const jb_claims *claims);

/* Says why evidence is refused, with `json` as a verdict on stdout too. Returns the exit status. */
int jb_say_invalid(bool json, const char *lead, const jb_error *why);
