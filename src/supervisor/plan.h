/* A run, frozen before it starts: the unit that was admitted and the jail that it needs. */
#pragma once

#include "admit/admit.h"
#include "jail/jail.h"
#include "meter/meter.h"
#include "net/net.h"
#include "supervisor/display.h"
#include "supervisor/services.h"
#include "supervisor/sovereign.h"

#define JB_RUNTIME "joulebox/" JB_VERSION

typedef struct jb_engine jb_engine;
typedef struct jb_parking jb_parking;
typedef struct jb_parley jb_parley;
typedef struct jb_wasm jb_wasm;

typedef struct {
    const jb_admitted *admitted;
    const jb_engine *engine;     /* or NULL */
    jb_wasm *wasm;               /* the state of the WebAssembly engine, or NULL */
    void *monitor;               /* that of a virtual machine's */
    const jb_exec_policy *execs; /* unless NULL, the jail's in place of the unit's */
    const jb_config *config;
    jb_parley *parley;             /* with the guest; NULL below S6 */
    jb_parking *parking;           /* NULL but for the guest of a durable run */
    const jb_sovereign *sovereign; /* NULL below S7 */
    jb_jail_spec jail;
    jb_net_spec net;
    jb_meter *meter;
    const char *injector; /* the program for credentials and http origins, when there are any */
    jb_services_plan services;
    const jb_display_plan *display; /* or NULL */
    const int *pool;                /* the line to the pool that offered the jail, or NULL */
} jb_plan;

/* Fails as jb_admit does. A state folder is hidden only if it exists by now. */
JB_MUST_USE jb_status jb_plan_make(jb_arena *arena, const jb_request *request, jb_plan *out,
                                   jb_error *err);

/* For a run of the Supervisor's own, under an `engine` whose state is `monitor` already. */
JB_MUST_USE jb_status jb_plan_make_for(jb_arena *arena, const jb_request *request,
                                       const jb_engine *engine, void *monitor, jb_plan *out,
                                       jb_error *err);

/* §7.9: what a jail applied, and the commitment to it. Zeroed at S0, which has no boundary. */
typedef struct {
    const jb_json *profile, *egress;
    jb_mechanism mechanism;
} jb_enforcement;

JB_MUST_USE jb_status jb_enforcement_of(jb_arena *arena, const jb_jail *jail, const jb_net *net,
                                        const jb_display *display, jb_enforcement *out,
                                        jb_error *err);

/* Builds the plan's jail and takes it down again, without starting the program. */
JB_MUST_USE jb_status jb_plan_try(jb_arena *arena, const jb_plan *plan, jb_enforcement *out,
                                  jb_error *err);
