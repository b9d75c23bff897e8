/* What the files of this folder share. */
#pragma once

#include "flow/durable/durable.h"
#include "host/fd.h"
#include "store/objects.h"

#define JB_DURABLE_RECORD "record.jsonl"
#define JB_DURABLE_RUNNING "running"

/* folder.c */

/* Opens the run's folder, and locks it. */
JB_MUST_USE jb_status jb_durable_find(jb_durable *run, jb_durable_access access, jb_error *err);

/* A new run is put together in a hidden folder, which then gets its name or is cleared away. */
JB_MUST_USE jb_status jb_durable_stage(jb_durable *run, jb_error *err);
JB_MUST_USE jb_status jb_durable_publish(jb_durable *run, jb_error *err);
void jb_durable_abandon(jb_durable *run);

JB_MUST_USE jb_status jb_durable_objects(const jb_durable *run, jb_folder *out, jb_error *err);

/* workspace.c */

/* The folder of all workspaces. It is not in the state folder, which no unit may be shown. */
JB_MUST_USE jb_status jb_workspaces_path(const jb_durable *run, const char **out, jb_error *err);

JB_MUST_USE jb_status jb_durable_workspace_open(const jb_durable *run, jb_folder *out,
                                                jb_error *err);

bool jb_durable_has_workspace(const jb_durable *run);

/* Makes its files last through a power failure. */
JB_MUST_USE jb_status jb_durable_workspace_sync(const jb_durable *run, jb_error *err);

/* Refuses grants under which no exec could work in it, since they cannot be changed later. */
JB_MUST_USE jb_status jb_durable_workspace_check(const jb_durable *run, const jb_request *options,
                                                 jb_error *err);

/* An empty one, in place of any that is there. */
JB_MUST_USE jb_status jb_durable_workspace_make(const jb_durable *run, jb_folder *out,
                                                jb_error *err);
JB_MUST_USE jb_status jb_durable_workspace_remove(const jb_durable *run, const char *place,
                                                  jb_error *err);

/* setting.c */

/* Sets the setting, but for its place, from the options that made or admit the run's record. */
JB_MUST_USE jb_status jb_durable_setting_write(jb_durable *run, const jb_request *options,
                                               jb_error *err);
JB_MUST_USE jb_status jb_durable_setting_read(jb_durable *run, jb_error *err);

/* Refuses an environment that is no longer the one that the run started in (§14). */
JB_MUST_USE jb_status jb_durable_check_manifest(const jb_durable *run, jb_error *err);

/* record.c */

JB_MUST_USE jb_status jb_durable_load(jb_durable *run, jb_json *listing, jb_error *err);
JB_MUST_USE jb_status jb_durable_append(jb_durable *run, jb_segment segment, jb_error *err);
JB_MUST_USE jb_status jb_durable_mark_head(const jb_durable *run, jb_error *err);

/* Reads `lines` again, this time with every signature and bundle. */
JB_MUST_USE jb_status jb_durable_authenticate(jb_durable *run, jb_run_expect expect, jb_error *err);

/* exec.c */

/* Puts into the record the exec of a command that was killed, if there is one. */
JB_MUST_USE jb_status jb_durable_recover(jb_durable *run, jb_error *err);

/* These two leave the key to a child, so a job can follow. The second is jb_durable_recover. */
JB_MUST_USE jb_status jb_durable_apart(jb_durable *run, jb_status (*act)(jb_durable *, jb_error *),
                                       jb_error *err);
JB_MUST_USE jb_status jb_durable_catch_up(jb_durable *run, jb_error *err);

/* process.c */

/* Between a stopped process's file in the run's folder and a snapshot. Each does nothing where
 * there is no process. */
JB_MUST_USE jb_status jb_durable_take_process(const jb_durable *run, const jb_folder *objects,
                                              jb_snapshot *snapshot, jb_id_set *used,
                                              jb_error *err);
JB_MUST_USE jb_status jb_durable_restore_process(const jb_durable *run, const jb_folder *objects,
                                                 jb_error *err);
JB_MUST_USE jb_status jb_durable_forget_process(const jb_durable *run, jb_error *err);

/* Suspends a run whose process has stopped. After a failure, a later command can. */
void jb_durable_put_process_away(jb_durable *run);
