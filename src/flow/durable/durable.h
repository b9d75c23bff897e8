/* Durable runs (§13): a named workspace, and the record of what was done with it.
 *
 * Each change is made at one instant, by a rename or by the last byte of a line, and the next
 * command clears away whatever a kill left before or after it. Every call here but jb_durable_open
 * and jb_durable_names may load the key, after which the process must start no job. */
#pragma once

#include "core/run_record.h"
#include "store/store.h"
#include "supervisor/job.h"

typedef enum {
    JB_DURABLE_LOOK,  /* take no lock: a segment that is being written is not seen */
    JB_DURABLE_HOLD,  /* wait for another command, but refuse to wait for an exec */
    JB_DURABLE_QUEUE, /* wait for that too */
} jb_durable_access;

/* What is this host's own about a run. It is not signed, and does not travel. */
typedef struct {
    jb_id unit_id;
    const char *place;       /* the workspace's name among the workspaces */
    const char *environment; /* the devcontainer.json, resolved; or NULL */
    jb_request request;      /* only its links, system, credentials and the options of S5 */
} jb_durable_setting;

typedef struct {
    jb_arena *arena;
    const char *name;
    int cancel_fd;     /* ends a wait, or an exec; or -1 */
    jb_notice *notice; /* or NULL */

    jb_store *store;
    jb_folder all, folder; /* of all runs, and of this one, which bears the lock */
    jb_durable_setting setting;
    jb_bytes lines; /* the record, as it was last read */
    jb_run_record record;
    uint64_t record_bytes;
} jb_durable;

jb_durable jb_durable_named(jb_arena *arena, const char *name, int cancel_fd, jb_notice *notice);
void jb_durable_drop(jb_durable *run);

bool jb_durable_is_name(const char *name);

/* In order. */
JB_MUST_USE jb_status jb_durable_names(jb_arena *arena, jb_strings *out, jb_error *err);

/* Finds the run, and follows its chain. `listing` is as in jb_run_expect. */
JB_MUST_USE jb_status jb_durable_open(jb_durable *run, jb_durable_access access, jb_json *listing,
                                      jb_error *err);

/* These three take a run that is not open. `options` are those of `run`. An import is refused
 * unless they allow all that it may do. */
JB_MUST_USE jb_status jb_durable_start(jb_durable *run, const jb_request *options, jb_error *err);
JB_MUST_USE jb_status jb_durable_import(jb_durable *run, int fd, const jb_request *options,
                                        jb_error *err);
JB_MUST_USE jb_status jb_durable_remove(jb_durable *run, jb_error *err);

/* These take one that is open and locked. */
JB_MUST_USE jb_status jb_durable_suspend(jb_durable *run, jb_error *err);
JB_MUST_USE jb_status jb_durable_resume(jb_durable *run, jb_error *err);
JB_MUST_USE jb_status jb_durable_export(jb_durable *run, int fd, jb_error *err);

/* The run's request, yet without a program and the image of its environment. */
JB_MUST_USE jb_status jb_durable_request(const jb_durable *run, jb_request *out, jb_error *err);

/* Runs `spec`, whose request is that one with both, in the workspace. `*result` is set if there was
 * a job, also after a failure, which then means that its evidence is not yet in the record. */
JB_MUST_USE jb_status jb_durable_exec(jb_durable *run, const jb_job_spec *spec,
                                      const jb_job_result **result, jb_error *err);

/* Whether a process waits in a saved guest. No exec is admitted until it has gone on, or has been
 * given up. */
bool jb_durable_has_process(const jb_durable *run);

/* Suspends a run that is not open, with the process of an exec that is running in a guest. */
JB_MUST_USE jb_status jb_durable_stop_and_suspend(jb_durable *run, jb_error *err);

/* Resumes the run, and gives up its process. */
JB_MUST_USE jb_status jb_durable_resume_files(jb_durable *run, jb_error *err);

/* Resumes it, and lets the process go on as an exec, whose request needs no program. `*result` is
 * set only if that started. */
JB_MUST_USE jb_status jb_durable_go_on(jb_durable *run, const jb_job_spec *spec,
                                       const jb_job_result **result, jb_error *err);

/* Checks every signature and bundle of an open run and, if it is suspended, its snapshot. Without
 * `keys` in `expect`, those count that this host has or trusts. */
JB_MUST_USE jb_status jb_durable_verify(jb_durable *run, jb_run_expect expect, jb_error *err);

/* Refuses a unit that may do what `options` do not allow. `command` is what they were given to. */
JB_MUST_USE jb_status jb_durable_within(jb_arena *arena, const jb_run_unit *unit,
                                        const jb_request *options, const char *command,
                                        jb_error *err);

/* "active", "running" or "suspended". */
const char *jb_durable_state(const jb_durable *run);

/* What `show --json` prints of any record, and of an open run. */
jb_json *jb_durable_record_json(jb_arena *arena, const jb_run_record *record);
jb_json *jb_durable_json(const jb_durable *run);
