#include "host/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "host/fd.h"

/* By way of copies, since one of `fds` may have the number that another is to get. */
static bool keep_only(const int fds[JB_CHILD_FDS])
{
    int copies[JB_CHILD_FDS];
    for (int i = 0; i < JB_CHILD_FDS; i++) {
        int source = fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        copies[i] = source < 0 ? -1 : fcntl(source, F_DUPFD_CLOEXEC, JB_CHILD_FDS);
        if (copies[i] < 0)
            return false;
    }
    for (int i = 0; i < JB_CHILD_FDS; i++)
        if (dup3(copies[i], i, i == JB_CHILD_CHANNEL ? O_CLOEXEC : 0) < 0)
            return false;
    return syscall(SYS_close_range, JB_CHILD_FDS, ~0U, 0) == 0;
}

static bool settle(const int fds[JB_CHILD_FDS], pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    return signal(SIGTERM, SIG_DFL) != SIG_ERR && signal(SIGCHLD, SIG_DFL) != SIG_ERR &&
           setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
           keep_only(fds) && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

jb_status jb_child_start(const int fds[JB_CHILD_FDS], int (*work)(void *context), void *context,
                         int *pidfd, jb_error *err)
{
    /* A signal that comes at once waits until the child has dropped our handlers. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        _exit(settle(fds, parent) ? work(context) : 1);
    int handle = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    jb_status status = handle < 0 ? jb_fail_errno(err, "cannot start a process") : JB_OK;
    if (pid > 0 && handle < 0 && errno != ESRCH) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    JB_TRY(status);
    *pidfd = handle;
    return JB_OK;
}

void jb_child_stay(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

void jb_child_signal(int pidfd, int signal)
{
    if (pidfd >= 0)
        syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

int jb_child_reap(int *pidfd)
{
    siginfo_t info = jb_child_wait(*pidfd, 0);
    jb_fd_drop(pidfd);
    return info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED ? info.si_status : 0;
}
