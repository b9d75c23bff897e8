/* One run in a child process, for front ends that make many.
 *
 * The child is the Supervisor: it takes the one path, from admission to the log, and alone loads
 * the key. It is a fork, so the caller must never have loaded a key or a secret. What else the
 * caller holds stays outside the boundary, since a jail begins by executing init. A job belongs to
 * the thread that started it, and is cancelled when that thread ends. */
#pragma once

#include <poll.h>

#include "admit/request.h"
#include "base/capture.h"
#include "broker/denials.h"
#include "core/outcome.h"

/* Where stdout or stderr goes. Zeroed, it is counted and dropped. */
typedef struct {
    const int *fd;             /* to this descriptor; the same file for both merges them */
    size_t head_max, tail_max; /* or else so many of its first and last bytes are captured */
} jb_job_output;

/* All is borrowed for the time of jb_job_start. */
typedef struct {
    const jb_request *request; /* its `inputs` and `challenge` count too */
    const char *workspace;     /* a folder of the host, or NULL. It is granted in every mode, is the
                                  working directory, and is shown as JB_WORKSPACE unless in that */
    bool workspace_resolved;   /* a link on its way is refused, since a unit may have made it */
    const int *input_fd;       /* stdin, or else */
    jb_bytes input;            /* which, unless empty, is bound into the unit's id as "-" */
    jb_job_output out, err;
    /* Unless NULL, a file that the Supervisor keeps locked while it lives, and adds the bundle to.
     * That is how the successor of a caller that was killed waits for the run, and learns of it. */
    const char *bundle_file;
    bool hurried; /* a brief job is over before the kernel has taken its empty jail down */
    bool crowded; /* as for jb_jail_begin_among */
} jb_job_spec;

/* All texts are printable. */
typedef struct {
    jb_status status; /* JB_OK: the unit ran, whatever its outcome, and its evidence is stored */
    jb_error error;   /* otherwise why not; JB_E_NOT_FOUND and JB_E_NOT_RUNNABLE as in jb_admit */
    bool started;     /* the unit ran, or may have */
    bool cancelled;   /* the caller asked for that, perhaps too late */
    jb_strings notes; /* from admission, and on connections and credentials that failed */
    jb_strings hints; /* guesses at the grant that a failed run lacked */
    jb_capture out, err;

    /* The rest is set when the run was sealed, even if the log could not take it. */
    jb_bytes bundle; /* JCS */
    const jb_json *report;
    jb_outcome outcome;
    jb_tier tier;
    jb_id attestation_id;
    uint64_t wall_us, charged_uj;
    int output_errno;         /* why some output did not arrive, or zero */
    const char *energy_basis; /* as jb_reading_basis has it */
    const jb_denial *denials;
    size_t denial_count;
} jb_job_result;

typedef struct jb_job jb_job;

/* The job and its result live in `arena`. A request that is refused is a result, not a failure. */
JB_MUST_USE jb_status jb_job_start(jb_arena *arena, const jb_job_spec *spec, jb_job **out,
                                   jb_error *err);

/* Poll these, then step. jb_job_step returns the result once the job is over, and NULL before. */
enum { JB_JOB_WAITS = 5 };
void jb_job_waits(const jb_job *job, struct pollfd waits[JB_JOB_WAITS]);
const jb_job_result *jb_job_step(jb_job *job, const struct pollfd waits[JB_JOB_WAITS]);

/* The unit gets SIGTERM, and is killed a second later. Its run is sealed as cancelled. A unit that
 * has not started never does, and leaves no evidence. */
void jb_job_cancel(jb_job *job);

/* Starts a job and steps until it is over. It is cancelled if `cancel_fd`, unless -1, becomes
 * readable. A failure to start is a result too. NULL only when the arena has failed. */
const jb_job_result *jb_job_run(jb_arena *arena, const jb_job_spec *spec, int cancel_fd);
