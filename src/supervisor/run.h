/* The one path of every run: start, watch, meter, seal, record. */
#pragma once

#include "admit/explain.h"
#include "broker/denials.h"
#include "store/store.h"
#include "supervisor/plan.h"

typedef struct {
    bool started;  /* the program ran, whatever came after */
    bool measured; /* all down to `denials` is known */
    jb_outcome outcome;
    int wait_status;      /* of the first process */
    int cancel_signal;    /* or zero */
    bool interrupted_job; /* SIGINT cancelled it while it was a foreground job of a terminal */
    bool took_ctrl_c;     /* the unit got a Ctrl-C that the caller has not seen */
    bool key_raised;      /* a guest says that the last key raised a signal */
    const char *tamper;   /* what happened, for that outcome */
    int output_errno;     /* why some output did not arrive, or zero */
    bool output_broken;   /* its reader went away, or took nothing */
    uint64_t started_at_us;
    jb_usage usage;
    bool journalled;
    bool fuelled; /* it is WebAssembly, and used this much fuel: */
    uint64_t fuel;
    jb_reading reading;
    uint64_t idle_uj; /* of the warm slot that served it, or zero */
    jb_applied applied;
    jb_enforcement enforcement;
    jb_io io;
    uint64_t output_bytes[2]; /* the lengths of what `io` names */
    jb_id journal_root;
    const char *journal_fault; /* why a journal that was asked for is lacking, or NULL */
    unsigned probes;
    jb_strings notes;           /* why connections failed that no denial explains */
    jb_strings injection_notes; /* and why requests with a credential did */
    jb_denials denials;
    jb_needs needs; /* of a run that is explained */

    jb_bytes bundle; /* empty unless the run was sealed */
    jb_id attestation_id;
} jb_run;

/* Runs a plan on this process's standard streams, then seals and records it. It takes `*jail`,
 * which jb_jail_begin made and jb_core_await has seen. `challenge` is 32 bytes or NULL. `run` is
 * filled as far as things went, even after a failure. From the call on, the signals that would end
 * this process are blocked. */
JB_MUST_USE jb_status jb_run_attested(jb_arena *arena, const jb_plan *plan, jb_jail **jail,
                                      const uint8_t *challenge, jb_store *store, jb_run *run,
                                      jb_error *err);

/* Runs a plan with no streams, and leaves no evidence. It is for trying the host. */
JB_MUST_USE jb_status jb_run_trial(jb_arena *arena, const jb_plan *plan, jb_run *run,
                                   jb_error *err);
