/* Attends a unit from its start to its end: its calls, its streams, its limits and signals. */
#pragma once

#include "broker/broker.h"
#include "net/net.h"
#include "supervisor/image.h"
#include "supervisor/injector.h"
#include "supervisor/limits.h"
#include "supervisor/parking.h"
#include "supervisor/parley.h"
#include "supervisor/recorder.h"
#include "supervisor/services.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"

typedef struct {
    jb_jail *jail;
    jb_streams *streams;
    const jb_signals *signals;
    jb_image *image;
    jb_injector *injector; /* or NULL */
    jb_recorder *recorder; /* or NULL */
    jb_services *services;
    jb_display *display; /* or NULL */
    jb_parley *parley;   /* or NULL */
    jb_parking *parking; /* or NULL */
    jb_broker broker;
    jb_net *net;
    jb_limits limits;

    jb_breach breach;   /* why we ended it, or why it cannot count as having ended by itself */
    const char *tamper; /* what happened, for that breach */
    int cancel_signal;  /* the signal that asked it to end, if any */
    uint64_t cancelled_us;
    bool ending;
} jb_watch;

/* Returns when no process is left, or a guest that is to vouch says so of its unit, and `limits` is
 * final. It fails only when the run can no longer
 * be measured; the caller then drops the jail, which ends the unit. */
JB_MUST_USE jb_status jb_watch_run(jb_watch *watch, jb_error *err);
