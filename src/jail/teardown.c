/* Takes a jail down. */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "host/clock.h"
#include "jail/jail.h"

void jb_jail_dismiss(jb_jail *jail)
{
    jb_fd_drop(&jail->control);
    jb_fd_drop(&jail->listener);
    jb_fd_drop(&jail->setup.control);
    for (size_t i = 0; i < JB_HANDLES; i++)
        if (i != JB_HANDLE_TERMINAL)
            jb_fd_drop(&jail->setup.handles[i]);
}

/* A container's first process may never reap an orphan. The system's own does. */
void jb_jail_is_last(jb_jail *jail)
{
    static const ino_t first_pid_namespace = 0xEFFFFFFC;
    struct stat own;
    if (jail)
        jail->last = stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == first_pid_namespace;
}

/* The wait is a millisecond, and without it our parent is not told the unit's resource use. So it
 * is left out only where it would be a good part of the run. Init holds the lock on a core. */
static bool may_leave_init(const jb_jail *jail)
{
    enum { BRIEF_US = 20000 };
    return jail->last && jail->ended && jail->setup.boundary == JB_BOUNDARY_JAIL &&
           jail->claim.lock < 0 && jb_steady_us() - jail->started_us < BRIEF_US;
}

void jb_jail_drop(jb_jail **handle)
{
    jb_jail *jail = *handle;
    if (!jail)
        return;
    /* The end of PID 1 ends its namespace, and is reported once that is empty. The end of a tracer
     * kills its tracees, but reaps none: so one that only waits for the start is hung up on. */
    bool reaps = jail->setup.boundary != JB_BOUNDARY_JAIL && jail->primed && !jail->started_us;
    if (jail->init >= 0 && !jail->ended && !reaps)
        syscall(SYS_pidfd_send_signal, jail->init, SIGKILL, NULL, 0);
    else
        jb_jail_dismiss(jail);
    while (jail->warm && !jail->ended &&
           poll(&(struct pollfd){ jail->init, POLLIN, 0 }, 1, -1) < 0 && errno == EINTR)
        continue;
    siginfo_t info;
    bool waits = jail->init >= 0 && !may_leave_init(jail);
    while (waits && waitid(P_PIDFD, (id_t)jail->init, &info, WEXITED) < 0 && errno == EINTR)
        continue;
    jb_jail_dismiss(jail); /* only now, if set-up was still at work on our descriptors */
    jb_fd_drop(&jail->init);
    jb_fd_drop(&jail->setup.handles[JB_HANDLE_TERMINAL]);
    jb_cgroups_drop(&jail->cgroups);
    jb_fd_drop(&jail->claim.lock);
    *handle = NULL;
}
