/* Runs a program, makes one of its system calls fail, and waits until all its descendants have
 * gone.
 *
 *   fail_call NOTES TASK NUMBER NTH ERRNO PROGRAM [ARG...]
 *
 * The call is the NTH of that NUMBER in TASK. Task 0 is the program, and 0.2 its second child or
 * thread. NOTES gets the program's pid, and then the line of the call that failed. With TASK "-"
 * nothing fails, and NOTES gets a line for each call: TASK PROGRAM NUMBER NTH PLACE ARG1 ARG2.
 *
 * Calls of the dynamic loader do not count, nor those of a static PROGRAM until it has protected
 * its relocations, which is the last that glibc does before main. A task that has loaded a seccomp
 * filter is let go when it executes any program but one of our engines, so the unit is never
 * traced. One that init is to trace is let go when it first waits for init. */
#include <elf.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TASKS = 256, CALLS = 512, LEFTOVER_S = 8 };

typedef struct {
    pid_t pid;
    pid_t awaited; /* held until we have let go of this task, which it is about to trace */
    char name[32]; /* empty until its parent has reported it */
    char program[32];
    bool stopped_unnamed, filtered, failing, waiting, wanted, gone;
    int children;
    bool starting;
    int made[CALLS];
    unsigned long loader[2];
} task;

static task tasks[TASKS];
static int task_count;
static const char *doomed_task;
static int doomed_number, doomed_nth, doomed_errno;
static bool listing, done;
static FILE *notes;

static task *find(pid_t pid)
{
    for (int i = 0; i < task_count; i++)
        if (tasks[i].pid == pid && !tasks[i].gone)
            return &tasks[i];
    return NULL;
}

static task *find_or_add(pid_t pid)
{
    task *known = find(pid);
    if (known)
        return known;
    if (task_count == TASKS)
        errx(2, "too many tasks");
    tasks[task_count].pid = pid;
    return &tasks[task_count++];
}

static void find_loader(task *t)
{
    char line[4352];
    snprintf(line, sizeof line, "/proc/%d/maps", t->pid);
    FILE *maps = fopen(line, "re");
    t->loader[0] = t->loader[1] = 0;
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, " r-xp ") && strstr(line, "/ld-")) {
            char *end = NULL;
            t->loader[0] = strtoul(line, &end, 16);
            t->loader[1] = strtoul(end + 1, NULL, 16);
        }
    if (maps)
        fclose(maps);
    t->starting = t == tasks && !t->loader[1];
}

static void find_program(task *t)
{
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/cmdline", t->pid);
    FILE *words = fopen(text, "re");
    text[words ? fread(text, 1, sizeof text - 1, words) : 0] = '\0';
    snprintf(t->program, sizeof t->program, "%.31s", *text ? basename(text) : "?");
    if (words)
        fclose(words);
}

/* At its entry the call becomes getpid, and at its exit it gets the error. */
static void spoil(const task *t, bool entry)
{
    struct user_regs_struct registers;
    struct iovec all = { &registers, sizeof registers };
    ptrace(PTRACE_GETREGSET, t->pid, NT_PRSTATUS, &all);
#ifdef __x86_64__
    *(entry ? &registers.orig_rax : &registers.rax) =
        entry ? SYS_getpid : -(unsigned long)doomed_errno;
#else
    if (entry)
        ptrace(PTRACE_SETREGSET, t->pid, NT_ARM_SYSTEM_CALL,
               &(struct iovec){ &(int){ SYS_getpid }, sizeof(int) });
    else
        registers.regs[0] = -(unsigned long)doomed_errno;
#endif
    ptrace(PTRACE_SETREGSET, t->pid, NT_PRSTATUS, &all);
}

static void go_on(task *t, int signal);

static void forget(task *t)
{
    t->gone = true;
    for (int i = 0; i < task_count; i++)
        if (!tasks[i].gone && tasks[i].awaited == t->pid) {
            tasks[i].awaited = 0;
            go_on(&tasks[i], 0);
        }
}

static void let_go(task *t, int signal)
{
    ptrace(PTRACE_DETACH, t->pid, 0, (long)signal);
    forget(t);
}

/* Stops are slow, so there are none that cannot lead to the doomed call. */
static void go_on(task *t, int signal)
{
    bool is_doomed = strcmp(t->name, doomed_task) == 0;
    if (done || (t->waiting && t->wanted) ||
        (!listing && strncmp(t->name, doomed_task, strlen(t->name)) != 0))
        let_go(t, signal);
    else
        ptrace(listing || is_doomed || t != tasks ? PTRACE_SYSCALL : PTRACE_CONT, t->pid, 0,
               (long)signal);
}

static void count_call(task *t, const struct __ptrace_syscall_info *call)
{
    int number = (int)call->entry.nr;
    unsigned long place = call->instruction_pointer;
    if (t->starting) {
        t->starting = number != SYS_mprotect;
        return;
    }
    if (number < 0 || number >= CALLS || (place >= t->loader[0] && place < t->loader[1]))
        return;
    int nth = ++t->made[number];
    t->failing =
        strcmp(t->name, doomed_task) == 0 && number == doomed_number && nth == doomed_nth && !done;
    if (listing || t->failing)
        fprintf(notes, "%s %s %d %d %lx %x %x\n", t->name, t->program, number, nth, place,
                (unsigned)call->entry.args[0], (unsigned)call->entry.args[1]);
    if (t->failing)
        spoil(t, true);
}

static void at_call(task *t)
{
    struct __ptrace_syscall_info call = { 0 };
    ptrace(PTRACE_GET_SYSCALL_INFO, t->pid, sizeof call, &call);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) {
        if (t->failing)
            spoil(t, false);
        done |= t->failing;
        return go_on(t, 0);
    }
    int number = (int)call.entry.nr;
    t->waiting |= number == SYS_rt_sigtimedwait;
    count_call(t, &call);
    t->filtered |= number == SYS_seccomp;
    /* Its pids are not ours, but it only ever seizes its latest child. */
    if (number == SYS_ptrace && call.entry.args[0] == PTRACE_SEIZE && !t->failing) {
        char child[48];
        snprintf(child, sizeof child, "%s.%d", t->name, t->children);
        for (int i = 0; i < task_count; i++)
            if (!tasks[i].gone && strcmp(tasks[i].name, child) == 0) {
                t->awaited = tasks[i].pid;
                tasks[i].wanted = true;
                if (tasks[i].waiting)
                    ptrace(PTRACE_INTERRUPT, t->awaited, 0, 0);
            }
    }
    if (!t->awaited)
        go_on(t, 0);
}

static void name_child(task *parent)
{
    unsigned long pid = 0;
    ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid);
    task *child = find_or_add((pid_t)pid);
    char name[sizeof child->name];
    snprintf(name, sizeof name, "%.20s.%hu", parent->name, (unsigned short)++parent->children);
    memcpy(child->name, name, sizeof name);
    memcpy(child->loader, parent->loader, sizeof child->loader);
    memcpy(child->program, parent->program, sizeof child->program);
    child->filtered = parent->filtered;
    /* The parent goes on only when its child has stopped, and so has been let go if it is to be. */
    if (child->stopped_unnamed || waitpid(child->pid, NULL, __WALL) == child->pid)
        go_on(child, 0);
}

static void at_stop(task *t, int status)
{
    int event = status >> 16;
    if (!t->name[0]) {
        t->stopped_unnamed = true;
        return;
    }
    if (WSTOPSIG(status) == (SIGTRAP | 0x80))
        return at_call(t);
    if (event == PTRACE_EVENT_EXEC) {
        find_program(t);
        find_loader(t);
        if (t->filtered && strncmp(t->program, "joulebox-", strlen("joulebox-")) != 0)
            return let_go(t, 0);
    }
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        name_child(t);
    go_on(t, event ? 0 : WSTOPSIG(status));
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
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    if (child < 0 || waitpid(child, NULL, WSTOPPED) < 0 ||
        ptrace(PTRACE_SEIZE, child, 0, options) < 0 || kill(child, SIGCONT) < 0)
        err(2, "cannot trace %s", argv[0]);
    task *first = find_or_add(child);
    first->name[0] = '0';
    first->loader[1] = ~0UL; /* nothing counts before its exec */
    return child;
}

int main(int argc, char **argv)
{
    if (argc < 7 || !(notes = fopen(argv[1], "we")) || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        errx(2, "usage: fail_call NOTES TASK NUMBER NTH ERRNO PROGRAM [ARG...]");
    doomed_task = argv[2];
    listing = strcmp(doomed_task, "-") == 0;
    doomed_number = (int)strtol(argv[3], NULL, 10);
    doomed_nth = (int)strtol(argv[4], NULL, 10);
    doomed_errno = (int)strtol(argv[5], NULL, 10);
    pid_t program = start(argv + 6);
    setlinebuf(notes);
    fprintf(notes, "%d\n", program);
    int ending = 0;
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            at_stop(find_or_add(pid), status);
        else if (find(pid))
            forget(find(pid));
        if (pid == program && !WIFSTOPPED(status)) {
            ending = status;
            alarm(LEFTOVER_S);
        }
    }
    if (WIFSIGNALED(ending))
        errx(3, "died of signal %d", WTERMSIG(ending));
    return WEXITSTATUS(ending);
}
