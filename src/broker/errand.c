#include "broker/errand.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "host/child.h"
#include "host/fd.h"

/* A copy of the lifeline or of a stream would keep it open for as long as the child waits. */
static void close_others(int listener, const int kept[JB_ERRAND_FDS])
{
    for (unsigned low = 0;;) {
        unsigned next = (unsigned)listener >= low ? (unsigned)listener : ~0U;
        for (size_t i = 0; i < JB_ERRAND_FDS; i++)
            if ((unsigned)kept[i] >= low && (unsigned)kept[i] < next)
                next = (unsigned)kept[i];
        if (next > low)
            syscall(SYS_close_range, low, next - 1, 0);
        if (next == ~0U)
            return;
        low = next + 1;
    }
}

int jb_errand_fork(jb_errands *errands, const jb_trap *trap, const int kept[JB_ERRAND_FDS])
{
    errno = ENFILE;
    if (errands->count == JB_ERRANDS_MAX)
        return -1;
    pid_t supervisor = getpid();
    int process = -1;
    /* With no signal at its exit, it is nothing to a program that embeds the Supervisor. */
    long pid = syscall(SYS_clone, CLONE_PIDFD, NULL, &process, NULL, NULL);
    if (pid < 0)
        return -1;
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor) {
            jb_trap_answer(trap, ENOMEM);
            _exit(1);
        }
        close_others(trap->listener, kept);
        return 0;
    }
    errands->items[errands->count].process = process;
    errands->items[errands->count].listener = trap->listener;
    errands->items[errands->count++].call = trap->note.id;
    return 1;
}

static void interrupt(int signal)
{
    (void)signal;
}

/* A call that we have received waits for nothing but its answer or SIGKILL. */
int jb_errand_wait(const jb_trap *trap, int (*attempt)(int fd, const void *context), int fd,
                   const void *context)
{
    enum { PAUSE_US = 10000, RESTART_OR_EINTR = 512 };
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, PAUSE_US }, { 0, PAUSE_US } }, NULL);
    int result = -1;
    while ((result = attempt(fd, context)) < 0 && errno == EINTR)
        if (jb_trap_is_signalled(trap)) {
            errno = RESTART_OR_EINTR;
            break;
        }
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    return result;
}

static void end(jb_errands *errands, size_t index)
{
    JB_AUTO(jb_fd_drop) int process = errands->items[index].process;
    jb_child_signal(process, SIGKILL);
    jb_child_wait(process, __WALL);
    errands->items[index] = errands->items[--errands->count];
}

void jb_errands_sweep(jb_errands *errands)
{
    for (size_t i = errands->count; i-- > 0;)
        if (ioctl(errands->items[i].listener, SECCOMP_IOCTL_NOTIF_ID_VALID,
                  &errands->items[i].call) < 0)
            end(errands, i);
}

void jb_errands_drop(jb_errands *errands)
{
    while (errands->count)
        end(errands, errands->count - 1);
}
