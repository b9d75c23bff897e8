/* Words for a jail that could not be made: the step, the cause and the remedy. */
#pragma once

#include "base/error.h"
#include "init/protocol.h"

/* `path` may be NULL. Without one, EPIPE and ECONNRESET mean that a process has gone. */
JB_MUST_USE jb_status jb_refuse_setup(const char *action, const char *path, int os_errno,
                                      jb_error *err);
JB_MUST_USE jb_status jb_refuse_step(jb_init_step step, const char *program, int os_errno,
                                     jb_error *err);
