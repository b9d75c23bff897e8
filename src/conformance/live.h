/* The live checks of one tier (§10). */
#pragma once

#include "conformance/rig.h"
#include "conformance/tally.h"
#include "core/terms.h"

typedef struct {
    const char *unadvertised; /* the reason, or NULL */
    bool emulated, software_tee;
    jb_tally tally;
} jb_tier_result;

/* A tier is not advertised only if `doctor` does not find it and a run there is refused. Any other
 * gets every check. `progress` is a jb_progress. */
jb_tier_result jb_live_run(jb_rig *rig, jb_tier tier, void *progress);
