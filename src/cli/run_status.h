/* The exit statuses of the commands that pass a unit's own status on. */
#pragma once

#include "base/error.h"

enum {
    JB_RUN_NOT_STORED = 123,
    JB_RUN_BREACH,
    JB_RUN_REFUSED,
    JB_RUN_NOT_RUNNABLE,
    JB_RUN_NOT_FOUND,
    JB_RUN_BY_SIGNAL, /* plus its number */
};

/* For a unit that never started. */
static inline int jb_run_refusal_status(jb_status why)
{
    return why == JB_E_NOT_FOUND      ? JB_RUN_NOT_FOUND
           : why == JB_E_NOT_RUNNABLE ? JB_RUN_NOT_RUNNABLE
                                      : JB_RUN_REFUSED;
}
