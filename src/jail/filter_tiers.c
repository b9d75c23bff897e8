#include "jail/filter_tiers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "jail/calls.h"

/* The unit starts at best effort, level 4. It may go to a later level, or to the idle class. */
static label check_io_priority(assembler *as)
{
    enum { BEST_EFFORT_OR_IDLE = 2 << 13, IDLE = 1 << 13, LEVEL_4_TO_7 = 4 };
    label allow = verdict(as, SECCOMP_RET_ALLOW);
    label refuse = failure(as, EPERM);
    label low = branch(as, BPF_JSET, IDLE | LEVEL_4_TO_7, allow, refuse);
    return if_any_bit(as, 2, BEST_EFFORT_OR_IDLE, low, refuse);
}

static void keep_partition(assembler *as, label *targets)
{
    /* A filter cannot read the mask. Programs that pin themselves take a failure badly, so the
     * call succeeds and changes nothing. */
    targets[SYS_sched_setaffinity] = failure(as, 0);
    targets[SYS_ioprio_set] = check_io_priority(as);
    /* Each asynchronous request can carry a priority of its own. */
    if (as->needs->fixed_io_priority)
        targets[SYS_io_setup] = failure(as, ENOSYS);
}

/* clang-format off */
/* The host's IPC; descriptors of processes; and news of files that are not granted. */
static const uint16_t absent_when_bare[] = {
    SYS_shmget, SYS_shmat, SYS_shmdt, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
    SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink, SYS_mq_timedsend,
    SYS_mq_timedreceive, SYS_mq_notify, SYS_mq_getsetattr, SYS_pidfd_open, SYS_pidfd_send_signal,
    SYS_inotify_add_watch, 0,
};

static const uint16_t refused_when_bare[] = {
    SYS_socket, SYS_bind, SYS_connect, SYS_listen, SYS_ptrace, SYS_fchown, SYS_fchownat, 0,
};

static const uint16_t attribute_calls[] = {
    SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr, SYS_setxattr, SYS_lsetxattr,
    SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, 0,
};

/* Each names a process in its first argument. In the second list, zero there is the caller. */
static const uint16_t signal_calls[] = {
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, 0,
};

static const uint16_t setting_calls[] = {
    SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setparam, SYS_sched_setscheduler,
    SYS_sched_setattr, 0,
};
/* clang-format on */

static void set_all(label *targets, const uint16_t *numbers, label target)
{
    for (; *numbers; numbers++)
        targets[*numbers] = target;
}

static label if_equal(assembler *as, int argument, uint32_t value, label yes, label no)
{
    return if_one_of(as, argument, &value, 1, yes, no);
}

/* Init, the tracer, decides on each call that names a process. */
static void guard_processes(assembler *as, label *targets)
{
    enum { IO_OF_PROCESS = 1 };
    /* With these the kernel would signal a process of the unit's choice. */
    static const uint32_t owners[] = { F_SETOWN, F_SETOWN_EX, F_SETSIG };
    label allow = verdict(as, SECCOMP_RET_ALLOW);
    label refuse = failure(as, EPERM);
    label trace = verdict(as, SECCOMP_RET_TRACE);
    set_all(targets, signal_calls, trace);
    set_all(targets, setting_calls, if_equal(as, 0, 0, allow, trace));
    targets[SYS_setpriority] = if_equal(as, 0, PRIO_PROCESS, trace, refuse);
    targets[SYS_ioprio_set] = if_equal(as, 0, IO_OF_PROCESS, trace, refuse);
    targets[SYS_fcntl] = if_one_of(as, 1, owners, JB_COUNT(owners), refuse, allow);
    /* A listener of the unit's own would outrank the tracer. */
    targets[SYS_seccomp] = if_any_bit(as, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, refuse, allow);
}

/* Landlock asks for no right when a file is opened for neither reading nor writing, and before ABI
 * 3 for none to truncate one that is opened for reading. */
static label check_bare_open(assembler *as, const jb_call *call, label otherwise)
{
    int flags = jb_call_argument(call, 'f');
    label deny = failure(as, EACCES);
    if (flags < 0)
        return otherwise;
    label shortens = if_masked(as, flags, O_ACCMODE | O_TRUNC, O_TRUNC, deny, otherwise);
    return if_masked(as, flags, O_ACCMODE, O_ACCMODE, deny, shortens);
}

static void guard_files(assembler *as, label *targets)
{
    const jb_call_table *tables[] = { &jb_common_calls, &jb_arch_calls };
    for (size_t t = 0; t < JB_COUNT(tables); t++)
        for (size_t i = 0; i < tables[t]->special_count; i++) {
            const jb_call *call = &tables[t]->special[i];
            if (call->kind == JB_CALL_OPEN)
                targets[call->number] = check_bare_open(as, call, targets[call->number]);
            else if (call->kind == JB_CALL_CHMOD || call->kind == JB_CALL_FCHMOD ||
                     call->kind == JB_CALL_UTIMENS || call->kind == JB_CALL_TRUNCATE)
                targets[call->number] = verdict(as, SECCOMP_RET_USER_NOTIF);
        }
    set_all(targets, jb_arch_unseen_calls, failure(as, EPERM));
    set_all(targets, attribute_calls, failure(as, EOPNOTSUPP));
    /* Only the requests of terminals and descriptors. A file's owner can set its flags with others.
     */
    targets[SYS_ioctl] =
        if_masked(as, 1, 0xff00, TCGETS & 0xff00, targets[SYS_ioctl], failure(as, ENOTTY));
}

static void replace_namespaces(assembler *as, label *targets)
{
    label refuse = failure(as, EPERM);
    set_all(targets, absent_when_bare, failure(as, ENOSYS));
    set_all(targets, refused_when_bare, refuse);
    /* A datagram can go to any address, whatever its socket was paired with. Of the Unix types,
     * only those that send datagrams have this bit. */
    label connected = if_any_bit(as, 1, SOCK_DGRAM, refuse, verdict(as, SECCOMP_RET_ALLOW));
    targets[SYS_socketpair] = if_equal(as, 0, AF_UNIX, connected, refuse);
    targets[SYS_setsockopt] = verdict(as, SECCOMP_RET_ALLOW); /* such a pair never lingers */
    /* There is no scratch in which a census could count one. */
    if (as->needs->served_memfd)
        targets[SYS_memfd_create] = failure(as, ENOSYS);
    guard_processes(as, targets);
    guard_files(as, targets);
}

/* Keeps what refuses exec and what keeps each task traced; and what refuses namespaces, so that a
 * unit cannot use the AppArmor profile that it inherits. The last number stands for all higher
 * ones, those of x32 among them. */
static void allow_the_rest(assembler *as, label *targets)
{
    label allow = verdict(as, SECCOMP_RET_ALLOW);
    for (int number = 0; number < JB_CALL_NUMBERS - 1; number++) {
        const jb_call *call = jb_call_find(number);
        bool kept = call ? call->kind == JB_CALL_EXEC || call->kind == JB_CALL_FORK ||
                               call->kind == JB_CALL_CLONE || call->kind == JB_CALL_UNSHARE ||
                               call->kind == JB_CALL_TAMPER
                         : number == SYS_clone3;
        targets[number] = kept ? targets[number] : allow;
    }
}

void jb_filter_fit_tier(assembler *as, label *targets)
{
    if (as->needs->partitioned)
        keep_partition(as, targets);
    if (as->needs->boundary == JB_BOUNDARY_BARE)
        replace_namespaces(as, targets);
    if (as->needs->boundary == JB_BOUNDARY_NONE)
        allow_the_rest(as, targets);
}
