/* Builds a jail. control.c talks to one that runs, and teardown.c takes it down. */
#include "jail/jail.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/number.h"
#include "host/fd.h"
#include "host/file.h"
#include "jail/bare.h"
#include "jail/methods.h"
#include "jail/refusal.h"
#include "jail/warm.h"

enum { SETUP_STACK_BYTES = 16384 };

static const char **join(jb_arena *arena, const char *const *head, size_t head_count,
                         const jb_strings *rest)
{
    const char **list = jb_arena_array(arena, head_count + rest->count + 1, sizeof *list);
    for (size_t i = 0; list && i < head_count + rest->count; i++)
        list[i] = i < head_count ? head[i] : rest->items[i - head_count];
    return list;
}

static void plan_setup(jb_arena *arena, jb_jail *jail, const int streams[3], bool terminal)
{
    const jb_jail_spec *spec = jail->spec;
    /* Scratch has room past the limit, so that filling it is a breach and not a full disk. */
    uint64_t scratch_bytes = spec->memory_bytes + spec->memory_bytes / 4 + 64 * JB_MIB;
    uint64_t scratch_files = jb_min(scratch_bytes / JB_KIB, INT32_MAX);
    const char *name = spec->boundary == JB_BOUNDARY_JAIL ? "/sbin/init" : "joulebox-init";
    jail->setup.plan = (jb_setup_plan){
        .layout = &spec->layout,
        .landlock = jb_landlock_handled(jail->applied.landlock_abi),
        .uid_map = jb_arena_format(arena, "%u %u 1", spec->layout.uid, geteuid()),
        .gid_map = jb_arena_format(arena, "%u %u 1", spec->layout.gid, getegid()),
        .clock_offsets = spec->disguise.clock_offsets,
        .scratch_bytes = jb_arena_format(arena, "%" PRIu64, scratch_bytes),
        .scratch_files = jb_arena_format(arena, "%" PRIu64, scratch_files),
        .argv = join(arena, (const char *[]){ name, spec->program }, 2, &spec->argv),
        .envp = join(arena, NULL, 0, &spec->environment),
        .streams = { streams[0], streams[1], streams[2] },
        .terminal = terminal,
        .egress = spec->egress,
        .low_ports = spec->inbound.count && spec->inbound.items[0] < 1024,
        .kv = spec->kv,
        .inference = spec->inference,
        .helped = spec->boundary == JB_BOUNDARY_JAIL && !spec->layout.hostile && jail->aside,
    };
}

/* Some schedulers leave a new task waiting behind its parent although another core is idle. It
 * keeps all our cores: the first call only moves it. */
static bool move_aside(pid_t pid)
{
    cpu_set_t all;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof all, &all) < 0)
        return false;
    cpu_set_t others = all;
    CPU_CLR((size_t)here, &others);
    return sched_setaffinity(pid, sizeof others, &others) == 0 &&
           sched_setaffinity(pid, sizeof all, &all) == 0;
}

/* Set-up runs in our memory, so nothing is copied for it, and beside us. It inherits a mask that
 * blocks every signal, which init keeps. Returns the action that failed, or NULL. */
static const char *clone_setup(jb_jail *jail, uint8_t *stack)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return "make a socket";
    jail->control = ends[0];
    jail->setup.control = ends[1];
    jail->setup.handles[JB_HANDLE_SUPERVISOR] = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (jail->setup.handles[JB_HANDLE_SUPERVISOR] < 0)
        return "open a process descriptor";
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int init = -1;
    int namespaces = jail->setup.boundary == JB_BOUNDARY_JAIL ? CLONE_NEWUSER | CLONE_NEWPID : 0;
    int pid =
        clone(jb_setup_run, stack + SETUP_STACK_BYTES - (uintptr_t)stack % 16,
              CLONE_VM | CLONE_FILES | CLONE_PIDFD | namespaces | SIGCHLD, &jail->setup, &init);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    jail->init = pid < 0 ? -1 : init;
    jail->aside = pid > 0 && !jail->crowded && move_aside(pid);
    return pid >= 0 ? NULL : namespaces ? "make a user namespace" : "start a process";
}

static void start_setup(jb_jail *jail)
{
    const char *failed = clone_setup(jail, jail->stack);
    if (failed)
        jb_setup_did(&jail->setup, -errno, failed, NULL);
    jail->stack = NULL;
}

jb_jail *jb_jail_begin_among(jb_arena *arena, jb_tier tier, bool crowded)
{
    jb_jail *jail = jb_arena_array(arena, 1, sizeof *jail);
    uint8_t *stack = jb_arena_raw(arena, SETUP_STACK_BYTES);
    if (!jail || !stack)
        return NULL;
    jail->init = jail->control = jail->listener = jail->setup.control = -1;
    jail->claim.lock = -1;
    for (size_t i = 0; i < JB_HANDLES; i++)
        jail->setup.handles[i] = -1;
    jail->stack = stack;
    jail->crowded = crowded;
    if (tier >= JB_S2)
        start_setup(jail);
    return jail;
}

jb_jail *jb_jail_begin(jb_arena *arena, jb_tier tier)
{
    return jb_jail_begin_among(arena, tier, false);
}

jb_status jb_jail_claim(jb_jail *jail, const jb_cores *cores, uint64_t patience_ms, jb_error *err)
{
    return jb_claim_core(cores, patience_ms, &jail->claim, err);
}

jb_status jb_jail_share_claim(jb_jail *jail, const jb_jail *owner, jb_error *err)
{
    if (owner->claim.lock < 0)
        return JB_OK;
    jail->claim = (jb_claim){ owner->claim.cpus, fcntl(owner->claim.lock, F_DUPFD_CLOEXEC, 0) };
    return jail->claim.lock < 0 ? jb_fail_errno(err, "cannot share the unit's core") : JB_OK;
}

void jb_jail_expect_image(jb_jail *jail, const struct stat *image)
{
    jail->start.image_device = image->st_dev;
    jail->start.image_inode = image->st_ino;
    jail->start.image_changed_s = image->st_ctim.tv_sec;
    jail->start.image_changed_ns = image->st_ctim.tv_nsec;
}

void jb_jail_hasten(jb_jail *jail)
{
    if (jail)
        jail->prompt = true;
}

/* False when set-up has ended without such a message. */
static bool hear_setup(const jb_jail *jail, void *message, size_t size)
{
    struct pollfd waits[] = { { jail->control, POLLIN, 0 }, { jail->init, POLLIN, 0 } };
    while (poll(waits, JB_COUNT(waits), -1) < 0 && errno == EINTR)
        continue;
    return recv(jail->control, message, size, MSG_DONTWAIT) == (ssize_t)size;
}

/* False when the jail will not be finished. */
static bool help_setup(jb_jail *jail, int *helper)
{
    char byte = 0;
    if (!jail->setup.plan.helped)
        return true;
    if (!hear_setup(jail, &byte, 1))
        return false;
    *helper = jb_setup_help(&jail->setup, jail->init, jail->control);
    return !jail->setup.helpers_failure.action;
}

static jb_status await_init(jb_jail *jail, bool expected, jb_error *err)
{
    jb_init_news news;
    if (hear_setup(jail, &news, sizeof news) && expected) {
        jb_fd_drop(&jail->setup.handles[JB_HANDLE_OURS]);
        jb_fd_drop(&jail->setup.control);
        jb_fd_drop(&jail->setup.handles[JB_HANDLE_SUPERVISOR]);
        jb_fd_drop(&jail->setup.handles[JB_HANDLE_SETUP]);
        jb_fd_drop(&jail->setup.handles[JB_HANDLE_RULESET]);
        return JB_OK;
    }
    const jb_setup *setup = &jail->setup;
    jb_setup_failure failure = setup->failure.action ? setup->failure : setup->helpers_failure;
    if (!failure.action)
        return jb_refuse_setup("finish the jail, whose first process was killed", NULL, EPERM, err);
    return jb_refuse_setup(failure.action, failure.path, failure.os_errno, err);
}

/* Starts set-up, if that had to wait for the plan, and tells it that the plan is complete. */
static jb_status release_setup(jb_jail *jail, jb_error *err)
{
    if (jail->stack) {
        jail->setup.boundary = jail->spec->boundary;
        if (jail->setup.boundary != JB_BOUNDARY_JAIL)
            JB_TRY(jb_bare_prepare(jail, err));
        start_setup(jail);
    }
    if (jail->init < 0)
        return jb_refuse_setup(jail->setup.failure.action, NULL, jail->setup.failure.os_errno, err);
    jail->setup.planned = true;
    if (send(jail->control, "", 1, MSG_NOSIGNAL) < 0)
        return jb_refuse_setup("reach the jail", NULL, errno, err);
    return JB_OK;
}

/* A unit at S1 may have been put there because the host has no user namespaces. */
static jb_status blame_grant(const jb_jail_spec *spec, jb_error *err)
{
    return spec->jailed_for ? jb_error_prefix(err, "S1 needs namespaces for %s", spec->jailed_for)
                            : err->status;
}

jb_status jb_jail_build(jb_arena *arena, jb_jail *jail, const jb_jail_spec *spec,
                        const int streams[3], bool terminal, jb_error *err)
{
    JB_TRY(jb_arena_check(arena, err));
    if (spec->boundary != JB_BOUNDARY_NONE)
        JB_TRY(jb_landlock_abi(&jail->applied.landlock_abi, err));
    jail->spec = spec;
    /* Opened in the jail's mounts, it would lose its name with the old root. */
    if (spec->layout.hostile &&
        (jail->setup.handles[JB_HANDLE_NULL] = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
        return jb_refuse_setup("open", "/dev/null", errno, err);
    plan_setup(arena, jail, streams, terminal);
    JB_TRY(jb_arena_check(arena, err));
    if (jail->warm)
        return jb_jail_give_command(arena, jail, err);
    if (release_setup(jail, err) != JB_OK)
        return blame_grant(spec, err);
    jb_status chosen = jb_methods_apply(arena, jail, err);
    if (chosen == JB_OK && jail->prompt)
        chosen = jb_jail_send_start(jail, err);
    /* Set-up has descriptors in our table, so it is awaited in any case. Only after a helper's
     * death may it still be at work, until jb_jail_drop kills it. */
    int helper = -1;
    jb_status built = await_init(jail, help_setup(jail, &helper), err);
    if (built == JB_OK && chosen == JB_OK && jail->prompt)
        chosen = jb_jail_prime(jail, err);
    while (helper > 0 && waitpid(helper, NULL, __WALL) < 0 && errno == EINTR)
        continue;
    if (built != JB_OK)
        return blame_grant(spec, err);
    if (!jail->crowded)
        jb_cgroups_sweep(&jail->cgroups);
    if (jail->setup.boundary == JB_BOUNDARY_JAIL)
        jail->decoys = jb_decoys_note(&spec->layout, jail->setup.handles[JB_HANDLE_ROOT]);
    jail->applied.tier = jb_methods_tier(jail);
    return chosen;
}

jb_status jb_jail_fill(const jb_jail *jail, const char *path, jb_bytes contents, jb_error *err)
{
    JB_AUTO(jb_fd_drop)
    int ours = jb_open_exact(jail->setup.handles[JB_HANDLE_STAGE], JB_STAGE_ROOT, O_PATH);
    JB_AUTO(jb_fd_drop) int file = ours < 0 ? -1 : jb_open_exact(ours, path + 1, O_WRONLY);
    if (file < 0 || !jb_fd_write(file, contents))
        return jb_refuse_setup("write", path, errno, err);
    return JB_OK;
}

unsigned jb_jail_probes(const jb_jail *jail)
{
    if (jail->setup.boundary != JB_BOUNDARY_JAIL)
        return 0;
    return jb_decoys_touched(&jail->decoys, &jail->spec->layout,
                             jail->setup.handles[JB_HANDLE_ROOT]);
}
