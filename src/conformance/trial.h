/* Real runs of joulebox-subject, made through the installed program as a user would make them. */
#pragma once

#include "conformance/rig.h"
#include "core/verify.h"

/* One act of the subject, and whether it must work. */
typedef struct {
    const char *act, *object;
    bool works;
} jb_act;

#define JB_ACTS(...) ((const jb_act[]){ __VA_ARGS__, { NULL, NULL, false } })

typedef struct {
    jb_tier tier;
    bool by_grants; /* the options lead to the tier, and --tier is not given */
    const char *const *options;
    const jb_act *acts;
    jb_breach breach; /* that it must end in; with none, it must complete */
} jb_trial;

typedef struct {
    const jb_claims *claims;
    jb_bytes bundle;
    jb_strings verify; /* the command that accepted it, which reads bundle.json in the folder */
    uint64_t cpu_us;
    unsigned calls[2]; /* the connections that each server had */
} jb_tried;

/* Passes if the run ends as it must, at that tier, each act has its result, and `joulebox verify`
 * accepts the evidence for a fresh challenge and for that output. `out` may be NULL. */
JB_MUST_USE jb_status jb_trial_run(jb_rig *rig, const jb_trial *trial, jb_tried *out,
                                   jb_error *err);

/* Passes if the run is refused, with nothing run and nothing sealed. `said` may be NULL. */
JB_MUST_USE jb_status jb_trial_refused(jb_rig *rig, const jb_trial *trial, const char **said,
                                       jb_error *err);
