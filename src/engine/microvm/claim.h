/* The wait of a guest that a pool keeps warm (§15). jail/warm.h has the other end. */
#pragma once

#include "engine/microvm/session.h"

/* Says on stdin that the guest is ready, and waits for the run that claims it. That run's streams
 * are then this process's, and its exchange replaces `task`. */
JB_MUST_USE jb_status jb_vm_await_claim(jb_vm_task *task, jb_error *err);
