/* Runs `joulebox run`, and decides the race between set-up and its helper (jail/setup_help.c).
 *
 *   pace early|stopped|late PROGRAM [ARG...]
 *
 * An early helper builds every branch that it can, and changes the root. A stopped one gets SIGSTOP
 * before that last step; the pids of the Supervisor, set-up and the helper are then printed. A late
 * one starts when set-up has executed init. Nothing is traced afterwards. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int await_stop(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, __WALL) != pid || !WIFSTOPPED(status))
        errx(2, "task %d has ended", pid);
    return status;
}

static void run_to_event(pid_t pid, int event)
{
    do
        ptrace(PTRACE_CONT, pid, 0, 0);
    while (await_stop(pid) >> 16 != event);
}

static pid_t run_to_child(pid_t pid, int event)
{
    run_to_event(pid, event);
    unsigned long child = 0;
    ptrace(PTRACE_GETEVENTMSG, pid, 0, &child);
    await_stop((pid_t)child);
    return (pid_t)child;
}

static void run_to_call(pid_t pid, unsigned number)
{
    struct __ptrace_syscall_info call = { 0 };
    while (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != number) {
        ptrace(PTRACE_SYSCALL, pid, 0, 0);
        await_stop(pid);
        ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call);
    }
}

static pid_t start(char **argv)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise(SIGSTOP);
        execv(argv[0], argv);
        err(2, "%s", argv[0]);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
    if (child < 0 || waitpid(child, NULL, WSTOPPED) < 0 ||
        ptrace(PTRACE_SEIZE, child, 0, options) < 0 || kill(child, SIGCONT) < 0)
        err(2, "cannot trace %s", argv[0]);
    await_stop(child);
    return child;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: pace early|stopped|late PROGRAM [ARG...]");
    pid_t supervisor = start(argv + 2);
    pid_t setup = run_to_child(supervisor, PTRACE_EVENT_FORK);
    run_to_call(supervisor, SYS_sendto); /* the plan is complete */
    ptrace(PTRACE_SYSCALL, supervisor, 0, 0);
    await_stop(supervisor);
    run_to_call(setup, SYS_sendto); /* it asks for help */
    ptrace(PTRACE_SYSCALL, setup, 0, 0);
    await_stop(setup);
    pid_t helper = run_to_child(supervisor, PTRACE_EVENT_VFORK);
    if (strcmp(argv[1], "late") == 0)
        run_to_event(setup, PTRACE_EVENT_EXEC);
    else
        run_to_call(helper, SYS_ppoll); /* it waits for set-up's share */
    if (strcmp(argv[1], "stopped") == 0) {
        kill(helper, SIGSTOP);
        dprintf(STDOUT_FILENO, "%d %d %d\n", supervisor, setup, helper);
    }
    ptrace(PTRACE_DETACH, helper, 0, 0);
    ptrace(PTRACE_DETACH, setup, 0, 0);
    ptrace(PTRACE_DETACH, supervisor, 0, 0);
    int status = 0;
    waitpid(supervisor, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
