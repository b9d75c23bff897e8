/* What the files of `joulebox durable` share. Each command takes the words after its name. */
#pragma once

#include "flow/durable/durable.h"

int jb_command_durable(jb_arena *arena, char *const *argv);
int jb_command_durable_start(jb_arena *arena, char *const *argv);
int jb_command_durable_import(jb_arena *arena, char *const *argv);
int jb_command_durable_exec(jb_arena *arena, char *const *argv);
int jb_command_durable_show(jb_arena *arena, char *const *argv);
int jb_command_durable_list(jb_arena *arena, char *const *argv);
int jb_command_durable_verify(jb_arena *arena, char *const *argv);

/* As `exec`, for the process that was suspended with the run. */
int jb_command_durable_go_on(jb_arena *arena, const char *name);

/* "suspended, 3 executions, 5.1 J (12 mJ of it idle)" */
const char *jb_durable_summary(jb_arena *arena, const char *state, const jb_run_record *record);

/* Says that the run was `done`, or prints its facts. Returns the exit status. */
int jb_durable_tell(const jb_durable *run, const char *done, bool json);

/* As jb_durable_request, with the image. */
JB_MUST_USE jb_status jb_durable_exec_request(const jb_durable *run, jb_request *out,
                                              jb_error *err);

/* Refuses an authentic record in which an execution was tampered with (§7.5). */
JB_MUST_USE jb_status jb_durable_check_untampered(const jb_run_record *record, jb_error *err);
