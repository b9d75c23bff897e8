/* For a broker whose own process keeps no limits, so that nothing need stand in while it waits. */
#pragma once

#include "broker/trap.h"

static inline bool jb_unwatched_go_on(void *context)
{
    (void)context;
    return true;
}

static inline void jb_unwatched_return(void *context)
{
    (void)context;
}

#define JB_UNWATCHED ((jb_absence){ jb_unwatched_go_on, jb_unwatched_return, NULL })
