#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "init/init.h"

__asm__(".text\n .globl _start\n _start:\n" JB_ENTRY_ASM);

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * (2 * JB_GROUPS_MAX + 1))];
} descriptors;

bool jb_init_tell(jb_init_news news, int fd)
{
    descriptors attached = { .header = { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS } };
    __builtin_memcpy(CMSG_DATA(&attached.header), &fd, sizeof fd);
    struct msghdr message = {
        .msg_iov = &(struct iovec){ &news, sizeof news },
        .msg_iovlen = 1,
        .msg_control = &attached,
        .msg_controllen = fd < 0 ? 0 : CMSG_SPACE(sizeof fd),
    };
    /* The unit decides how often it stops, and must not be able to block init with that. */
    int flags = MSG_NOSIGNAL | (news.kind == JB_NEWS_STOPPED ? MSG_DONTWAIT : 0);
    int sent = jb_sys(SYS_sendmsg, JB_INIT_CONTROL_FD, &message, flags);
    /* The Supervisor would wait for lost news for ever, and watch no limit meanwhile. */
    if (sent < 0 && sent != -EAGAIN && fd < 0)
        (void)jb_sys(SYS_shutdown, JB_INIT_CONTROL_FD, SHUT_RDWR);
    return sent > 0;
}

int jb_init_receive(void *bytes, size_t size, void *fds, size_t fd_count)
{
    descriptors attached = { 0 };
    struct msghdr message = {
        .msg_iov = &(struct iovec){ bytes, size },
        .msg_iovlen = 1,
        .msg_control = &attached,
        .msg_controllen = sizeof attached,
    };
    int got = jb_sys(SYS_recvmsg, JB_INIT_CONTROL_FD, &message, MSG_CMSG_CLOEXEC);
    __builtin_memcpy(fds, CMSG_DATA(&attached.header), fd_count * sizeof(int));
    return message.msg_flags & MSG_CTRUNC ? 0 : got;
}

static int receive(jb_init *init)
{
    return jb_init_receive(&init->start, sizeof init->start, init->groups,
                           2 * (size_t)JB_GROUPS_MAX);
}

static bool receive_start(jb_init *init)
{
    int got = receive(init);
    if (got == sizeof(jb_init_parcel)) {
        jb_init_parcel parcel;
        int fds[JB_COMMAND_FDS];
        __builtin_memcpy(&parcel, &init->start, sizeof parcel);
        __builtin_memcpy(fds, init->groups, sizeof fds);
        got = jb_init_take_command(init, &parcel, fds) ? receive(init) : 0;
    }
    return got == sizeof init->start;
}

/* Takes one exit or stop. False when there is none, or with `flags` zero no child at all. */
static bool reap(jb_init *init, int flags)
{
    siginfo_t info = { 0 };
    flags |= WEXITED | WSTOPPED | __WALL | WNOWAIT;
    if (jb_sys(SYS_waitid, P_ALL, 0, &info, flags) < 0 || info.si_pid == 0)
        return false;
    int pid = info.si_pid;
    bool stop = info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED;
    if (!stop) {
        jb_tracer_note_exit(&init->tracer, pid);
        int status = 0;
        if (jb_sys(SYS_wait4, pid, &status, __WALL) == init->first) {
            init->first_status = status;
            init->first_ended = true;
        }
        return true;
    }
    /* Only a stop is taken here: a task that was killed meanwhile must be counted first. */
    info = (siginfo_t){ 0 };
    if (jb_sys(SYS_waitid, P_PID, pid, &info, WSTOPPED | __WALL | WNOHANG) < 0 || !info.si_pid)
        return true;
    if (info.si_code == CLD_TRAPPED && init->start.trace) {
        stop = jb_tracer_pass_stop(&init->tracer, pid, W_STOPCODE(info.si_status));
    } else if (info.si_code == CLD_TRAPPED) {
        /* It called PTRACE_TRACEME, as a check for debuggers does. */
        stop = false;
        (void)jb_sys(SYS_ptrace, PTRACE_DETACH, pid, 0,
                     info.si_status == SIGTRAP ? 0 : info.si_status);
    }
    if (pid != init->first)
        return true;
    /* A hold makes a traced task that is stopped report that same stop again. */
    if (stop && !init->first_stopped)
        jb_init_tell((jb_init_news){ .kind = JB_NEWS_STOPPED, .value = info.si_status & 0x7f }, -1);
    init->first_stopped = stop && init->start.trace;
    return true;
}

static void answer(int value, uint64_t cpu_us)
{
    jb_init_tell((jb_init_news){ .kind = JB_NEWS_ANSWER, .value = value, .cpu_us = cpu_us }, -1);
}

/* A socket stays in the network namespace of whoever made it. */
static void answer_with_socket(int family)
{
    int fd = jb_sys(SYS_socket, family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || !jb_init_tell((jb_init_news){ .kind = JB_NEWS_ANSWER }, fd))
        answer(fd < 0 ? -fd : EMFILE, 0);
    (void)jb_sys(SYS_close, fd);
}

/* Carries out one order, and after a hold the next one too. False when the run is to end. */
static bool obey(jb_init *init)
{
    jb_init_order order = { 0 };
    do {
        if (jb_sys(SYS_read, JB_INIT_CONTROL_FD, &order, sizeof order) != sizeof order)
            return false;
        switch (order.kind) {
        case JB_ORDER_SIGNAL:
            if (jb_sys(SYS_getpgid, init->first) != init->first)
                (void)jb_sys(SYS_kill, init->first, order.a);
            (void)jb_sys(SYS_kill, -init->first, order.a);
            break;
        case JB_ORDER_FOREGROUND:
            (void)jb_sys(SYS_ioctl, JB_INIT_TERMINAL_FD, TIOCSPGRP, &init->first);
            break;
        case JB_ORDER_HOLD:
            jb_tracer_interrupt_all(&init->tracer);
            break;
        case JB_ORDER_SAMPLE:
            answer(0, jb_tracer_cpu_us(&init->tracer));
            break;
        case JB_ORDER_COMPARE:
            answer(jb_sys(SYS_kcmp, order.a, order.b, KCMP_VM) == 0, 0);
            break;
        case JB_ORDER_VERDICT:
            jb_tracer_take_verdict(&init->tracer, order.a);
            break;
        case JB_ORDER_SOCKET:
            answer_with_socket(order.a);
            break;
        case JB_ORDER_NEXT:
            answer(jb_tracer_next_process(&init->tracer, order.a), 0);
            break;
        case JB_ORDER_ENTER:
        case JB_ORDER_GO:
        case JB_ORDER_END:
            return false;
        }
    } while (order.kind == JB_ORDER_HOLD);
    return true;
}

static void serve(jb_init *init)
{
    enum { BATCH = 32 }; /* however fast the unit forks, orders are heard this often */
    uint64_t child = UINT64_C(1) << (SIGCHLD - 1);
    int signals = jb_sys(SYS_signalfd4, -1, &child, sizeof child, SFD_NONBLOCK);
    struct pollfd waits[] = { { JB_INIT_CONTROL_FD, POLLIN, 0 }, { signals, POLLIN, 0 } };
    while (signals >= 0) {
        struct signalfd_siginfo ignored;
        (void)jb_sys(SYS_read, signals, &ignored, sizeof ignored);
        int taken = 0;
        while (taken < BATCH && !init->first_ended && reap(init, WNOHANG))
            taken++;
        if (init->first_ended)
            return;
        int loaded = jb_tracer_next_loaded(&init->tracer);
        if (loaded)
            jb_init_tell((jb_init_news){ .kind = JB_NEWS_LOADED, .value = loaded }, -1);
        struct timespec at_once = { 0 };
        if (jb_sys(SYS_ppoll, waits, 2, taken == BATCH ? &at_once : 0) > 0 && waits[0].revents &&
            !obey(init))
            return;
    }
}

/* Outside a PID namespace of our own, the broadcast would reach all of the user's processes. A fork
 * that races with it fails, so one round ends every process. */
static void kill_unit(jb_init *init)
{
    if (init->start.boundary == JB_BOUNDARY_JAIL && jb_sys(SYS_getpid) == 1)
        (void)jb_sys(SYS_kill, -1, SIGKILL);
    else
        jb_tracer_kill_all(&init->tracer);
}

static void end_unit(jb_init *init)
{
    kill_unit(init);
    jb_init_lift_throttle(init);
    while (reap(init, 0))
        continue;
    struct rusage children = { 0 };
    (void)jb_sys(SYS_getrusage, RUSAGE_CHILDREN, &children);
    jb_init_tell(
        (jb_init_news){
            .kind = JB_NEWS_ENDED,
            .value = init->first_status,
            .cpu_us = jb_tracer_cpu_us(&init->tracer),
            .largest_process_bytes = (uint64_t)children.ru_maxrss * 1024,
        },
        -1);
}

void jb_init_main(long *stack)
{
    static jb_init init; /* too large for a stack; only the pages in use are ever touched */
    init.argv = (char **)(stack + 1);
    init.envp = init.argv + stack[0] + 1;
    if (!jb_init_tell((jb_init_news){ .kind = JB_NEWS_READY }, -1))
        jb_sys_exit(1);
    if (!receive_start(&init))
        jb_sys_exit(1);
    init.tracer.bare = init.start.boundary != JB_BOUNDARY_JAIL;
    if (init.tracer.bare ? !init.start.trace : jb_sys(SYS_getpid) != 1)
        jb_sys_exit(1);
    (void)jb_sys(SYS_prctl, PR_SET_NAME, init.tracer.bare ? "joulebox-init" : "init");
    if (jb_init_spawn(&init))
        serve(&init);
    end_unit(&init);
    /* The Supervisor reads the groups' last figures before it hangs up. */
    for (jb_init_order late; jb_sys(SYS_read, JB_INIT_CONTROL_FD, &late, sizeof late) > 0;)
        continue;
    for (uint32_t i = 0; i < init.start.group_count; i++)
        (void)jb_sys(SYS_unlinkat, init.groups[i].parent, init.start.group_name, AT_REMOVEDIR);
    jb_sys_exit(0);
}
