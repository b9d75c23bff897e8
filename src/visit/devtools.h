/* A run whose unit is Chromium, and the DevTools protocol on its standard streams.
 *
 * Commands go to the unit's stdin, which it copies to its stderr, and the browser's messages are
 * its stdout. So the attestation's `io` binds both halves of the conversation. Every message is
 * untrusted: it is bounded here, and whoever reads a member checks its kind. */
#pragma once

#include "supervisor/job.h"
#include "visit/transcript.h"

typedef struct jb_devtools jb_devtools;

/* Hears each message that answers no command. `params` may be NULL, and is borrowed. */
typedef struct {
    void (*hear)(void *context, const char *method, const jb_json *params);
    void *context;
} jb_devtools_listener;

/* Runs the browser under `request`, whose program it sets. Each wait ends when the socket
 * `lifeline` is readable, and its hanging up loses the browser. After a success the caller must
 * finish it. */
JB_MUST_USE jb_status jb_devtools_start(jb_arena *arena, jb_request *request,
                                        jb_transcript *transcript, int lifeline, jb_devtools **out,
                                        jb_error *err);

/* From now on commands go to this session, which is copied. */
void jb_devtools_attach(jb_devtools *devtools, const char *session, jb_devtools_listener listener);

/* The parameters {text} for a command, which the transcript and the evidence will not hold. */
jb_json *jb_devtools_secret(jb_arena *arena, const char *text);

/* Sends a command, whose `params` may be NULL, and does not wait. A listener may call it. */
void jb_devtools_post(jb_devtools *devtools, const char *method, const jb_json *params);

/* Sends a command and waits for its result, which lives in `arena`. The browser's refusal is
 * JB_E_DENIED, and silence until `deadline_us` on the steady clock is JB_E_NOT_FOUND. */
JB_MUST_USE jb_status jb_devtools_call(jb_devtools *devtools, jb_arena *arena, const char *method,
                                       const jb_json *params, uint64_t deadline_us,
                                       const jb_json **result, jb_error *err);

/* Waits for something to happen, and deals with it. False at the deadline, when the browser is
 * lost, and when the lifeline is readable. */
bool jb_devtools_pump(jb_devtools *devtools, uint64_t deadline_us);

/* NULL while it can be used. */
const jb_error *jb_devtools_lost(const jb_devtools *devtools);

/* Closes the browser, by force if it takes too long, and gives the run. */
const jb_job_result *jb_devtools_finish(jb_devtools *devtools);
