#include "jail/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "init/protocol.h"
#include "init/sys.h"
#include "jail/scratch.h"

enum { NEW_TIME = 0x80 }; /* CLONE_NEWTIME */

/* In this order, a kill leaves no number that the Supervisor would close a second time. */
int jb_setup_hold(jb_setup *setup, jb_handle slot, int result)
{
    int before = setup->handles[slot];
    setup->handles[slot] = result < 0 ? -1 : result;
    if (before >= 0)
        (void)jb_sys(SYS_close, before);
    return result;
}

int jb_setup_write(jb_setup *setup, int dir_fd, const char *path, int flags, mode_t mode,
                   jb_bytes bytes)
{
    int fd = jb_setup_hold(setup, JB_HANDLE_SETUP,
                           jb_sys(SYS_openat, dir_fd, path, flags | O_WRONLY | O_CLOEXEC, mode));
    int put = fd;
    for (size_t done = 0; put >= 0 && done < bytes.len; done += (size_t)put)
        put = jb_sys(SYS_write, fd, bytes.data + done, bytes.len - done);
    return put < 0 ? put : 0;
}

static bool write_map(jb_setup *setup, const char *path, const char *text)
{
    return jb_setup_did(setup, jb_setup_write(setup, AT_FDCWD, path, 0, 0, jb_str(text)), "write",
                        path);
}

static bool map_user(jb_setup *setup)
{
    return write_map(setup, "/proc/self/uid_map", setup->plan.uid_map) &&
           write_map(setup, "/proc/self/gid_map", setup->plan.gid_map);
}

/* The unit's fork is the first to enter it. */
static bool shift_uptime(jb_setup *setup)
{
    return !setup->plan.clock_offsets ||
           (jb_setup_did(setup, jb_sys(SYS_unshare, NEW_TIME), "make a time namespace", NULL) &&
            write_map(setup, "/proc/self/timens_offsets", setup->plan.clock_offsets));
}

static bool name_host(jb_setup *setup)
{
    int result = jb_sys(SYS_sethostname, JB_UNIT_HOST, sizeof JB_UNIT_HOST - 1);
    return jb_setup_did(setup, result < 0 ? result : jb_sys(SYS_setdomainname, "(none)", 6),
                        "set the host name", NULL);
}

static bool make_namespaces(jb_setup *setup)
{
    return jb_setup_did(
        setup, jb_sys(SYS_unshare, CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS),
        "make the mount, network, IPC and UTS namespaces", NULL);
}

/* These files stay bound to the namespace of whoever opened them. */
static bool open_ipc_table(jb_setup *setup, jb_handle slot, const char *path)
{
    int fd = jb_setup_hold(setup, slot, jb_sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
    return fd == -ENOENT || jb_setup_did(setup, fd, "open", path);
}

static bool open_terminal(jb_setup *setup)
{
    int locked = 0;
    int master = jb_setup_hold(setup, JB_HANDLE_TERMINAL,
                               jb_sys(SYS_openat, setup->handles[JB_HANDLE_ROOT], "dev/pts/ptmx",
                                      O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    return jb_setup_did(setup, master < 0 ? master : jb_sys(SYS_ioctl, master, TIOCSPTLCK, &locked),
                        "open a terminal", NULL);
}

/* Until init starts, /proc/self/fd leads out of the jail and no Landlock rule is in force. So a
 * hostile layout must not choose what is opened for the unit, here or as /dev/null. */
bool jb_setup_enter(jb_setup *setup)
{
    const char *cwd = setup->plan.layout->cwd;
    if (!setup->plan.layout->hostile)
        return jb_setup_did(setup, jb_sys(SYS_chdir, cwd), "enter", cwd);
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS };
    int fd = jb_setup_hold(setup, JB_HANDLE_SETUP_2,
                           jb_sys(SYS_openat2, AT_FDCWD, cwd, &how, sizeof how));
    return jb_setup_did(setup, fd < 0 ? fd : jb_sys(SYS_fchdir, fd), "enter", cwd);
}

/* Leaves init's program open in JB_HANDLE_SETUP. */
static bool stage_init(jb_setup *setup)
{
    int stage = setup->handles[JB_HANDLE_STAGE];
    int result = jb_setup_write(setup, stage, "init", O_CREAT | O_EXCL, 0500,
                                jb_bytes_of(jb_init_image, jb_init_image_bytes));
    if (result == 0)
        result = jb_setup_hold(setup, JB_HANDLE_SETUP,
                               jb_sys(SYS_openat, stage, "init", O_PATH | O_CLOEXEC));
    return jb_setup_did(setup, result, "write the jail's init", NULL);
}

/* Init keeps two capabilities across its exec, within the new user namespace. Nothing that it or
 * the unit executes can gain another, whatever its user id. Set-up has them all until that exec. */
static bool narrow_capabilities(jb_setup *setup)
{
    static const int kept[] = { CAP_SYS_ADMIN, CAP_DAC_OVERRIDE };
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[2] = { 0 };
    int result = jb_sys(SYS_capget, &header, sets);
    sets[0].inheritable = 1 << CAP_SYS_ADMIN | 1 << CAP_DAC_OVERRIDE;
    if (result == 0)
        result = jb_sys(SYS_capset, &header, sets);
    for (size_t i = 0; result == 0 && i < JB_COUNT(kept); i++)
        result = jb_sys(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, kept[i]);
    if (result == 0)
        result = jb_sys(SYS_prctl, PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED);
    int dropped = 0;
    while (result == 0 && (result = jb_sys(SYS_prctl, PR_CAPBSET_DROP, dropped)) == 0)
        dropped++;
    bool past_last = result == -EINVAL && dropped > CAP_AUDIT_READ;
    return jb_setup_did(setup, past_last ? 0 : result, "give up capabilities", NULL);
}

/* What the caller ignored, the unit should not; and an ignored SIGCHLD would hide its exit. */
static void reset_signals(void)
{
    static const uint64_t default_action[4];
    for (int signal = 1; signal <= 64; signal++)
        (void)jb_sys(SYS_rt_sigaction, signal, default_action, 0, sizeof(uint64_t));
}

static int open_null(const jb_setup *setup)
{
    if (setup->plan.layout->hostile)
        return setup->handles[JB_HANDLE_NULL];
    return setup->boundary == JB_BOUNDARY_JAIL
               ? jb_sys(SYS_openat, setup->handles[JB_HANDLE_ROOT], "dev/null", O_RDWR)
               : jb_sys(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
}

/* Gives init its descriptors by number, and no others. Returns that of its program, or -errno. */
static int arrange_descriptors(jb_setup *setup)
{
    int result = jb_sys(SYS_unshare, CLONE_FILES);
    if (result < 0)
        return result;
    int null = open_null(setup);
    int terminal = !setup->plan.terminal ? null
                                         : jb_sys(SYS_ioctl, setup->handles[JB_HANDLE_TERMINAL],
                                                  TIOCGPTPEER, O_RDWR | O_NOCTTY);
    int fds[JB_INIT_FDS + 1] = {
        [JB_INIT_CONTROL_FD] = setup->control,
        [JB_INIT_RULESET_FD] =
            setup->boundary == JB_BOUNDARY_NONE ? null : setup->handles[JB_HANDLE_RULESET],
        [JB_INIT_TERMINAL_FD] = terminal,
        [JB_INIT_FDS] = setup->handles[JB_HANDLE_SETUP],
    };
    for (int i = 0; i < 3; i++) {
        int given = setup->plan.streams[i];
        fds[i] = given == JB_STREAM_TERMINAL ? terminal : given == JB_STREAM_NULL ? null : given;
    }
    for (size_t i = 0; i < JB_COUNT(fds) && result >= 0; i++)
        result = fds[i] = fds[i] < 0 ? fds[i] : jb_sys(SYS_fcntl, fds[i], F_DUPFD, JB_INIT_FDS);
    for (int i = 0; i < JB_INIT_FDS && result >= 0; i++)
        result = jb_sys(SYS_dup3, fds[i], i, 0);
    if (result >= 0)
        result = jb_sys(SYS_close_range, JB_INIT_FDS, ~0U, 1 << 2 /* at exec */);
    return result < 0 ? result : fds[JB_INIT_FDS];
}

static void become_init(jb_setup *setup)
{
    int program = arrange_descriptors(setup);
    if (jb_setup_did(setup, program, "pass descriptors to the jail", NULL))
        jb_setup_did(
            setup,
            jb_sys(SYS_execveat, program, "", setup->plan.argv, setup->plan.envp, AT_EMPTY_PATH),
            "start the jail's init", NULL);
}

/* Both ends of the socket are in one table, so only a pidfd tells that the other side has gone. */
bool jb_setup_await(int socket, int process)
{
    struct pollfd waits[] = { { socket, POLLIN, 0 }, { process, POLLIN, 0 } };
    while (jb_sys(SYS_ppoll, waits, JB_COUNT(waits)) == -EINTR)
        continue;
    char byte = 0;
    return !waits[1].revents && jb_sys(SYS_read, socket, &byte, 1) == 1;
}

static bool await_plan(const jb_setup *setup)
{
    return jb_setup_await(setup->control, setup->handles[JB_HANDLE_SUPERVISOR]);
}

static bool prepare_without_plan(jb_setup *setup)
{
    /* Private, or a later mount on the host would appear, writable, inside a read-only grant. */
    return make_namespaces(setup) &&
           jb_setup_did(setup, jb_sys(SYS_mount, 0, "/", 0, MS_REC | MS_PRIVATE),
                        "make the mounts private", NULL) &&
           open_ipc_table(setup, JB_HANDLE_SEGMENTS, "/proc/sysvipc/shm") &&
           open_ipc_table(setup, JB_HANDLE_QUEUES, "/proc/sysvipc/msg") &&
           write_map(setup, "/proc/self/setgroups", "deny");
}

/* These need no plan, and no helper needs them. So they are done while either is awaited. */
static bool do_chores(jb_setup *setup)
{
    return name_host(setup) && jb_setup_loopback(setup) && narrow_capabilities(setup);
}

static bool make_jail(jb_setup *setup)
{
    if (!prepare_without_plan(setup))
        return false;
    bool idle = !setup->planned;
    return (!idle || do_chores(setup)) && await_plan(setup) && map_user(setup) &&
           shift_uptime(setup) && jb_setup_low_ports(setup) && jb_setup_trunk(setup) &&
           jb_setup_ask_help(setup) && (idle || do_chores(setup)) && jb_setup_network(setup) &&
           jb_setup_crown(setup) && (!setup->plan.terminal || open_terminal(setup)) &&
           stage_init(setup);
}

/* Without namespaces, the Supervisor has done the rest before it made this process. */
static bool prepare(jb_setup *setup)
{
    if (setup->boundary == JB_BOUNDARY_JAIL)
        return make_jail(setup);
    return await_plan(setup) && jb_setup_enter(setup);
}

int jb_setup_run(void *context)
{
    jb_setup *setup = context;
    int mask = jb_sys(SYS_umask, 0);
    reset_signals();
    if (prepare(setup)) {
        (void)jb_sys(SYS_umask, mask);
        become_init(setup);
    }
    return 1;
}
