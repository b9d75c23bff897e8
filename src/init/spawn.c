/* From init's fork to the unit's program. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "init/init.h"

enum { SECCOMP_WAIT_KILLABLE = 1 << 5 }; /* since Linux 5.19 */

static bool passed(jb_init_step step, int result)
{
    if (result < 0)
        jb_init_tell((jb_init_news){ .kind = JB_NEWS_FAILED, .step = step, .value = -result }, -1);
    return result >= 0;
}

static int require(jb_init_step step, int result)
{
    if (!passed(step, result))
        jb_sys_exit(127);
    return result;
}

int jb_init_keep_capabilities(uint32_t mask)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[2] = { { .effective = mask, .permitted = mask } };
    return jb_sys(SYS_capset, &header, sets);
}

/* A task that moves itself takes no global lock; moving another costs 10 ms. */
static void join_groups(const jb_init *init, bool born_in_first)
{
    for (uint32_t i = born_in_first; i < init->start.group_count; i++) {
        const char *list = i == 0 && init->start.unified ? "cgroup.procs" : "tasks";
        int fd = require(JB_STEP_CGROUP,
                         jb_sys(SYS_openat, init->groups[i].own, list, O_WRONLY | O_CLOEXEC));
        require(JB_STEP_CGROUP, jb_sys(SYS_write, fd, "0", 1));
    }
    if (!init->tracer.bare)
        require(JB_STEP_CGROUP_NAMESPACE, jb_sys(SYS_unshare, CLONE_NEWCGROUP));
}

static void lower_limit(int resource, uint64_t most)
{
    struct rlimit limit = { 0 };
    require(JB_STEP_RLIMITS, jb_sys(SYS_prlimit64, 0, resource, 0, &limit));
    limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    limit.rlim_cur = limit.rlim_cur < most ? limit.rlim_cur : most;
    require(JB_STEP_RLIMITS, jb_sys(SYS_prlimit64, 0, resource, &limit, 0));
}

static void enter_partition(const jb_init_start *start)
{
    enum { THIS_PROCESS = 1, BEST_EFFORT_LEVEL_4 = 2 << 13 | 4 };
    require(JB_STEP_PARTITION, jb_sys(SYS_sched_setaffinity, 0, sizeof start->cpus, start->cpus));
    require(JB_STEP_PARTITION, jb_sys(SYS_ioprio_set, THIS_PROCESS, 0, BEST_EFFORT_LEVEL_4));
}

/* The file that will run is the one that was hashed. */
static bool check_image(const jb_init *init)
{
    struct stat info = { 0 };
    if (!passed(JB_STEP_EXEC, jb_sys(SYS_newfstatat, AT_FDCWD, init->argv[1], &info, 0)))
        return false;
    bool same = info.st_dev == init->start.image_device && info.st_ino == init->start.image_inode &&
                info.st_ctim.tv_sec == init->start.image_changed_s &&
                info.st_ctim.tv_nsec == init->start.image_changed_ns;
    return passed(JB_STEP_IMAGE, same ? 0 : -ESTALE);
}

static void load_filter(jb_filter *filter)
{
    struct sock_fprog program = { filter->count, filter->code };
    int listener = jb_sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                          SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_WAIT_KILLABLE, &program);
    if (listener == -EINVAL)
        listener = jb_sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                          &program);
    if (!jb_init_tell((jb_init_news){ .kind = JB_NEWS_LISTENER },
                      require(JB_STEP_SECCOMP, listener)))
        require(JB_STEP_SECCOMP, -ENOBUFS);
}

/* Init has every signal blocked. One from it lets the first process go on; a sender from
 * outside the jail has the pid 0. */
static void await_init(int init_pid)
{
    uint64_t go = UINT64_C(1) << (SIGUSR1 - 1);
    siginfo_t info = { 0 };
    while (jb_sys(SYS_rt_sigtimedwait, &go, &info, 0, sizeof go) != SIGUSR1 ||
           info.si_pid != init_pid)
        continue;
}

/* Until it is traced, nothing else would end it with init, which leads its session. */
static void die_with_init(void)
{
    require(JB_STEP_TRACE, jb_sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
    if (jb_sys(SYS_getppid) != jb_sys(SYS_getsid, 0))
        jb_sys_exit(127);
}

_Noreturn static void become_unit(jb_init *init, bool born_in_first)
{
    if (init->tracer.bare)
        die_with_init();
    join_groups(init, born_in_first);
    require(JB_STEP_TERMINAL, jb_sys(SYS_setpgid, 0, 0));
    int init_pid = jb_sys(SYS_getppid);
    if (init->start.partitioned)
        enter_partition(&init->start);
    lower_limit(RLIMIT_CORE, 0);
    if (init->start.rlimit_tasks)
        lower_limit(RLIMIT_NPROC, init->start.rlimit_tasks + 1); /* init is one */
    require(JB_STEP_PRIVILEGES, jb_init_keep_capabilities(0));
    require(JB_STEP_PRIVILEGES, jb_sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
    require(JB_STEP_PRIVILEGES, jb_sys(SYS_close_range, 3, ~0U, 1 << 2 /* at exec */));
    /* The filter is slow to load, and need not wait for the tree. The ruleset is whole only when
     * that is. Every filter allows the calls below, and leaves only the exec to a broker. */
    load_filter(&init->start.filter);
    await_init(init_pid);
    if (init->start.boundary != JB_BOUNDARY_NONE)
        require(JB_STEP_LANDLOCK, jb_sys(SYS_landlock_restrict_self, JB_INIT_RULESET_FD, 0));
    uint64_t none = 0;
    (void)jb_sys(SYS_rt_sigprocmask, SIG_SETMASK, &none, 0, sizeof none);
    require(JB_STEP_EXEC, jb_sys(SYS_execve, init->argv[1], init->argv + 2, init->envp));
    jb_sys_exit(127);
}

static int fork_into(int group, unsigned shared)
{
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP | shared,
        .exit_signal = SIGCHLD,
        .cgroup = (unsigned)group,
    };
    return jb_sys(SYS_clone3, &args, sizeof args);
}

/* Moves the first process too, and then leaves it the only one with that root and folder. */
static bool enter(void)
{
    jb_init_order order = { 0 };
    int folder = -1;
    int got = jb_init_receive(&order, sizeof order, &folder, 1);
    bool ordered = got == sizeof order && order.kind == JB_ORDER_ENTER;
    if (!passed(JB_STEP_ENTER, ordered ? jb_sys(SYS_fchdir, folder) : got < 0 ? got : -EPROTO))
        return false;
    (void)jb_sys(SYS_close, folder);
    return passed(JB_STEP_ENTER, jb_sys(SYS_unshare, CLONE_FS));
}

/* The Supervisor may have taken a while, so the image is checked last. */
static bool await_go(jb_init *init)
{
    jb_init_order order = { 0 };
    return jb_sys(SYS_read, JB_INIT_CONTROL_FD, &order, sizeof order) == sizeof order &&
           order.kind == JB_ORDER_GO &&
           (!order.a || passed(JB_STEP_TERMINAL,
                               jb_sys(SYS_ioctl, JB_INIT_TERMINAL_FD, TIOCSPGRP, &init->first))) &&
           check_image(init);
}

/* Leaves the unit nothing of init's to use. The one capability that stays is for removing the
 * cgroups; holding it also bars the unit from changing init's priority. */
static void withdraw(void)
{
    (void)jb_init_keep_capabilities(1 << CAP_DAC_OVERRIDE);
    (void)jb_sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    (void)jb_sys(SYS_close_range, 0, 2, 0);
}

static void wipe_arguments(jb_init *init)
{
    for (char **word = init->argv + 1; *word; word++)
        for (char *c = *word; *c; c++)
            *c = '\0';
}

bool jb_init_spawn(jb_init *init)
{
    if (!passed(JB_STEP_TERMINAL, jb_sys(SYS_setsid)) ||
        (init->start.terminal &&
         !passed(JB_STEP_TERMINAL, jb_sys(SYS_ioctl, JB_INIT_TERMINAL_FD, TIOCSCTTY, 0))))
        return false;
    if (init->tracer.bare && !passed(JB_STEP_TRACE, jb_sys(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1)))
        return false;
    /* A change of root misses a fork that is under way, so the child has init's root and folder
     * until the tree is finished. */
    unsigned shared = init->start.early ? CLONE_FS : 0;
    /* Containers often filter clone3. */
    int pid = init->start.unified ? fork_into(init->groups[0].own, shared) : -ENOSYS;
    bool born_in_first = pid >= 0;
    if (pid < 0)
        pid = jb_sys(SYS_clone, SIGCHLD | shared);
    if (pid == 0)
        become_unit(init, born_in_first);
    if (!passed(JB_STEP_FORK, pid))
        return false;
    init->first = pid;
    (void)jb_sys(SYS_setpgid, pid, pid); /* so that an early signal finds the group */
    init->tracer.max_tasks = init->start.traced_tasks;
    bool ready = !init->start.early || enter();
    if (ready && init->start.trace)
        ready = passed(JB_STEP_TRACE, jb_tracer_seize(&init->tracer, pid, init->start.hold_execs));
    /* Both come before the signal, after which the program may run sooner than init does. */
    withdraw();
    bool goes = ready && await_go(init);
    wipe_arguments(init);
    (void)jb_sys(SYS_kill, pid, goes ? SIGUSR1 : SIGKILL);
    return true;
}
