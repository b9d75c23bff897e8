/* libjoulebox: run a program confined, and verify the evidence of a run.
 *
 * A run is carried out by the `joulebox` program, started afresh, so it shares none of the caller's
 * memory. A bundle is verified in the calling process, with no I/O, except that the program is
 * started to check a vendor's report. The library prints nothing, sets no signal handler, starts no
 * thread and has no global state.
 *
 * A function that can fail returns a status and fills `err`, which may be NULL. Outputs are written
 * only on success. Arguments are copied. Each `_free` accepts NULL. A handle is for one thread at a
 * time, unless a function says otherwise. Functions and enumeration values are only ever added. */
#ifndef JOULEBOX_JOULEBOX_H
#define JOULEBOX_JOULEBOX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JOULEBOX_API __attribute__((visibility("default")))
#define JOULEBOX_CHECKED JOULEBOX_API __attribute__((warn_unused_result))

#define JOULEBOX_CHALLENGE_BYTES 32

typedef enum {
    JOULEBOX_OK,
    JOULEBOX_E_ARGUMENT,     /* a mistake in the call */
    JOULEBOX_E_SYSTEM,       /* no memory or descriptors; the program is missing or died */
    JOULEBOX_E_RUNNING,      /* the run has not ended yet */
    JOULEBOX_E_REFUSED,      /* bad options or grants, or ones that this host cannot enforce */
    JOULEBOX_E_NOT_FOUND,    /* there is no such program for the unit */
    JOULEBOX_E_NOT_RUNNABLE, /* there is one, but it cannot be run */
    JOULEBOX_E_CANCELLED,    /* before the unit started */
    JOULEBOX_E_NOT_STORED,   /* the unit ran, but its evidence or its output could not be stored */
    JOULEBOX_E_INVALID,      /* the evidence is malformed, forged or not what was expected */
    JOULEBOX_E_UNTRUSTED     /* the bundle names a key that was not expected */
} joulebox_status;

typedef struct {
    joulebox_status status;
    char text[1020];
} joulebox_error;

typedef enum {
    JOULEBOX_NO_OUTCOME,
    JOULEBOX_COMPLETED,
    JOULEBOX_FAILED,    /* by its exit status, a signal or a trap */
    JOULEBOX_TERMINATED /* for a limit or tamper, or cancelled */
} joulebox_outcome;

typedef enum { JOULEBOX_STDIN, JOULEBOX_STDOUT, JOULEBOX_STDERR } joulebox_stream;

/* The version of the library that is loaded, such as "0.1.0". */
JOULEBOX_API const char *joulebox_version(void);

/* What to run. A new request has the default grants and no input, and its output is captured. */
typedef struct joulebox_request joulebox_request;

/* `argv` is the program and its arguments, and ends with NULL. */
JOULEBOX_CHECKED joulebox_status joulebox_request_new(const char *const *argv,
                                                      joulebox_request **out, joulebox_error *err);
JOULEBOX_API void joulebox_request_free(joulebox_request *request);

/* Adds an option of `joulebox run`, as in ("--memory", "512M") or ("--no-exec", NULL). The program
 * judges it, so joulebox_run_wait reports a mistake. */
JOULEBOX_CHECKED joulebox_status joulebox_request_option(joulebox_request *request,
                                                         const char *name, const char *value,
                                                         joulebox_error *err);

/* Starts from this grants document instead of the defaults. Options add to it. */
JOULEBOX_CHECKED joulebox_status joulebox_request_grants(joulebox_request *request,
                                                         const char *json, size_t len,
                                                         joulebox_error *err);

JOULEBOX_CHECKED joulebox_status
joulebox_request_challenge(joulebox_request *request,
                           const uint8_t challenge[JOULEBOX_CHALLENGE_BYTES], joulebox_error *err);

/* Gives the unit these bytes as its standard input. */
JOULEBOX_CHECKED joulebox_status joulebox_request_stdin(joulebox_request *request, const void *data,
                                                        size_t len, joulebox_error *err);

/* Connects a stream to a file, pipe or socket. The request holds a copy of `fd` until it is freed,
 * so free it before waiting for the end of a pipe. */
JOULEBOX_CHECKED joulebox_status joulebox_request_stream(joulebox_request *request,
                                                         joulebox_stream stream, int fd,
                                                         joulebox_error *err);

/* One run, under way or ended. It is cancelled if the calling process ends. */
typedef struct joulebox_run joulebox_run;

/* Returns at once. A request may start many runs, from many threads at a time. */
JOULEBOX_CHECKED joulebox_status joulebox_run_start(const joulebox_request *request,
                                                    joulebox_run **out, joulebox_error *err);

/* Cancels a run that has not ended, and waits about a second at most for it to be sealed. */
JOULEBOX_API void joulebox_run_free(joulebox_run *run);

/* Captures output until the run ends, or fails with JOULEBOX_E_RUNNING after `timeout_ms` (-1 is
 * for ever). JOULEBOX_OK means that the unit ran and was sealed, whatever its outcome. Once the run
 * has ended, each call gives the same answer. */
JOULEBOX_CHECKED joulebox_status joulebox_run_wait(joulebox_run *run, int timeout_ms,
                                                   joulebox_error *err);

/* For an event loop: readable when joulebox_run_wait has work to do. The run owns it. */
JOULEBOX_API int joulebox_run_fd(const joulebox_run *run);

/* Sends the unit SIGTERM. It has 10 s to clean up, or until a call at least a second later. The run
 * is still sealed. Any thread and any signal handler may call this until the run is freed. */
JOULEBOX_API void joulebox_run_cancel(joulebox_run *run);

JOULEBOX_API joulebox_outcome joulebox_run_outcome(const joulebox_run *run);

/* What was captured so far, with a zero byte after it, valid until the next wait. `written`, unless
 * NULL, gets the size of all that was written, which is more than `len` once 64 MiB are kept. */
JOULEBOX_API const char *joulebox_run_output(const joulebox_run *run, joulebox_stream stream,
                                             size_t *len, uint64_t *written);

/* A part of the report of a sealed run, by JSON Pointer: "/bundle", "/outcome/exit_code",
 * "/denials/0/allow_with", or "" for all. A string comes as its text and anything else as JSON, in
 * memory that the run owns. NULL when there is no such part, or no memory. */
JOULEBOX_API const char *joulebox_run_report(joulebox_run *run, const char *pointer);

/* What a verifier expects. Nothing is valid until it has a key. */
typedef struct joulebox_expect joulebox_expect;

JOULEBOX_CHECKED joulebox_status joulebox_expect_new(joulebox_expect **out, joulebox_error *err);
JOULEBOX_API void joulebox_expect_free(joulebox_expect *expect);

/* Adds an option of `joulebox verify`: --key (a did:key or hex), --min-tier, --require-mechanism,
 * --require-completed, --unit-id, --grants-id, --profile-id, --anchor, --allow-software-tee, or one
 * that it shares with `joulebox tee verify`, such as --measurement. Files are read at once. Once
 * one of these four functions has failed, nothing is valid under `expect`. */
JOULEBOX_CHECKED joulebox_status joulebox_expect_option(joulebox_expect *expect, const char *name,
                                                        const char *value, joulebox_error *err);

JOULEBOX_CHECKED joulebox_status
joulebox_expect_challenge(joulebox_expect *expect,
                          const uint8_t challenge[JOULEBOX_CHALLENGE_BYTES], joulebox_error *err);

/* The unit printed exactly these bytes. */
JOULEBOX_CHECKED joulebox_status joulebox_expect_stdout(joulebox_expect *expect, const void *data,
                                                        size_t len, joulebox_error *err);

/* The program, or a file among its inputs, had exactly these bytes. It may repeat. */
JOULEBOX_CHECKED joulebox_status joulebox_expect_input(joulebox_expect *expect, const void *data,
                                                       size_t len, joulebox_error *err);

/* Only joulebox_verify and joulebox_tee_verify make one, so it is proof of a check. */
typedef struct joulebox_verified joulebox_verified;

/* Many threads may share one `expect`. */
JOULEBOX_CHECKED joulebox_status joulebox_verify(const void *bundle, size_t len,
                                                 const joulebox_expect *expect,
                                                 joulebox_verified **out, joulebox_error *err);
JOULEBOX_API void joulebox_verified_free(joulebox_verified *verified);

JOULEBOX_API joulebox_outcome joulebox_verified_outcome(const joulebox_verified *verified);
JOULEBOX_API uint64_t joulebox_verified_estimated_uj(const joulebox_verified *verified);

/* A part of what `joulebox verify --json` prints, as for joulebox_run_report. */
JOULEBOX_API const char *joulebox_verified_claim(joulebox_verified *verified, const char *pointer);

/* Checks a report, quote or token of confidential hardware, by starting the program. `options` are
 * words of `joulebox tee verify` and end with NULL, as in { "--kind", "tdx", NULL }. The claims are
 * what its --json prints, such as "/measurement_hex". There is no outcome and no energy. */
JOULEBOX_CHECKED joulebox_status joulebox_tee_verify(const void *evidence, size_t len,
                                                     const char *const *options,
                                                     joulebox_verified **out, joulebox_error *err);

#undef JOULEBOX_CHECKED
#undef JOULEBOX_API

#ifdef __cplusplus
}
#endif

#endif
