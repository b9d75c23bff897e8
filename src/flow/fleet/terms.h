/* What all the items of a fleet share. */
#pragma once

#include "core/fleet.h"
#include "flow/fleet/output.h"
#include "supervisor/job.h"

typedef struct {
    const jb_request *request; /* its argv has the marks */
    const jb_json *command;
    jb_id id;        /* of all in the request that shapes a unit */
    jb_id grants_id; /* as each unit's will be */
    jb_id salt;      /* drawn once for each fleet */
} jb_fleet_terms;

/* All but the salt. */
JB_MUST_USE jb_status jb_fleet_terms_make(jb_arena *arena, const jb_request *request,
                                          jb_fleet_terms *out, jb_error *err);

typedef struct {
    uint64_t number; /* from one; zero stands for no item */
    const char *text;
} jb_fleet_item;

/* The user's challenge, or else one that no other item of any fleet has. From S6 up a verifier must
 * bring a run's challenge, so there it is only ever the user's: false when there is none. */
bool jb_fleet_challenge(const jb_fleet_terms *terms, uint64_t number,
                        uint8_t out[JB_CHALLENGE_BYTES]);

jb_request jb_fleet_request(jb_arena *arena, const jb_fleet_terms *terms, jb_fleet_item item);

/* What the work tells its front end, and how it is stopped. */
typedef struct {
    void *context;
    void (*progress)(void *context, const char *work, uint64_t done, uint64_t all);
    void (*say)(void *context, const char *text);
    /* An item did not complete. `result` is NULL unless it has just run here. */
    void (*failed)(void *context, jb_fleet_item item, const jb_outcome *outcome,
                   const jb_job_result *result);
    int cancel_fd; /* readable when the work is to stop, or -1 */
} jb_fleet_front;

/* Fails once the front end has asked for a stop. */
JB_MUST_USE jb_status jb_fleet_may_go_on(const jb_fleet_front *front, jb_error *err);
