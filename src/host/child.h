/* A copy of this process that works for it. */
#pragma once

#include <errno.h>
#include <sys/wait.h>

#include "base/error.h"

/* A child's descriptors 0 to 3. It has no others. */
enum { JB_CHILD_FDS = 4, JB_CHILD_CHANNEL = 3 };

/* Forks. The child has a session of its own, so no terminal's key reaches it; no blocked signal;
 * and `fds` as its descriptors, where -1 means /dev/null. It gets SIGTERM when the calling thread
 * ends. It runs `work` and exits with the result, without flushing stdio. */
JB_MUST_USE jb_status jb_child_start(const int fds[JB_CHILD_FDS], int (*work)(void *context),
                                     void *context, int *pidfd, jb_error *err);

/* For such a child that is to end only when its channel does: blocks SIGTERM and SIGPIPE. */
void jb_child_stay(void);

/* The rest is for any child that has a pidfd, and does nothing for -1. */

void jb_child_signal(int pidfd, int signal);

/* Waits for its end, with any further `options` of waitid. What is returned is zeroed, with errno
 * set, when there is no status: as where SIGCHLD is ignored. */
static inline siginfo_t jb_child_wait(int pidfd, int options)
{
    siginfo_t end = { 0 };
    while (pidfd >= 0 && waitid(P_PIDFD, (id_t)pidfd, &end, WEXITED | options) < 0 &&
           errno == EINTR)
        continue;
    return end;
}

/* Waits for its end, and closes `*pidfd`. Returns the signal that killed it, or zero. */
int jb_child_reap(int *pidfd);
