#include "jail/refusal.h"

#include <errno.h>
#include <fcntl.h>

#include "host/file.h"

static bool setting_is(const char *path, char value)
{
    char text[8];
    return jb_file_peek(AT_FDCWD, path, text, sizeof text) && text[0] == value;
}

static const char *permission_remedy(void)
{
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        return "AppArmor restricts user namespaces here: give joulebox a profile with the `userns` "
               "rule, or set kernel.apparmor_restrict_unprivileged_userns=0";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        return "user namespaces are switched off: set kernel.unprivileged_userns_clone=1";
    return "a container or security policy forbids it: allow user namespaces and mounts (in "
           "Docker, "
           "--security-opt seccomp=unconfined --security-opt apparmor=unconfined)";
}

static const char *general_remedy(int os_errno)
{
    switch (os_errno) {
    case EPERM:
    case EACCES:
        return permission_remedy();
    case ENOSYS:
    case EINVAL:
    case ENODEV:
        return "use Linux 5.13 or later with namespaces, and in a container allow the call in its "
               "seccomp profile";
    case ENOSPC:
    case EUSERS:
        return "raise the user.max_*_namespaces and fs.mount-max settings";
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EFBIG:
        return "raise the limit that `ulimit -a` shows, or wait for other work to end";
    case E2BIG:
        return "pass fewer or shorter arguments";
    default:
        return "`joulebox doctor` tries each step on this host";
    }
}

static const char *path_remedy(const char *action, const char *path, int os_errno)
{
    if (strcmp(action, "enter") == 0)
        return "start in a folder that the unit may enter, with --cwd";
    if (strcmp(path, "/proc") == 0 && os_errno == EPERM)
        return "a container hides parts of /proc, so a new one is refused: unmask it (in Docker, "
               "--security-opt systempaths=unconfined)";
    if (os_errno == ELOOP || os_errno == ENOENT || os_errno == ENOTDIR)
        return "the path changed while the run was starting: try again";
    return general_remedy(os_errno);
}

jb_status jb_refuse_setup(const char *action, const char *path, int os_errno, jb_error *err)
{
    if (!path && (os_errno == EPIPE || os_errno == ECONNRESET))
        return jb_fail(err, JB_E_SYSTEM,
                       "cannot %s, since a process of the jail was killed or failed: try again",
                       action);
    return jb_fail(err, JB_E_UNSUPPORTED, "cannot %s%s%.300s (%s): %s", action, path ? " " : "",
                   path ? path : "", strerror(os_errno),
                   path ? path_remedy(action, path, os_errno) : general_remedy(os_errno));
}

jb_status jb_refuse_step(jb_init_step step, const char *program, int os_errno, jb_error *err)
{
    static const struct {
        const char *action, *remedy;
    } steps[] = {
        [JB_STEP_ENTER] = { "enter the unit's folder", NULL },
        [JB_STEP_FORK] = { "start a process in the jail", NULL },
        [JB_STEP_TRACE] = { "trace the unit, to count its CPU time, check what it executes or hold "
                            "it below S2",
                            "allow ptrace (kernel.yama.ptrace_scope of at most 2) and do not trace "
                            "joulebox itself; for CPU time a cgroup serves too, as with "
                            "`systemd-run --user --scope joulebox ...`" },
        [JB_STEP_CGROUP] = { "move the unit into its cgroup",
                             "start joulebox inside the subtree that is delegated to you, or set "
                             "JOULEBOX_CGROUP=none" },
        [JB_STEP_CGROUP_NAMESPACE] = { "make a cgroup namespace", NULL },
        [JB_STEP_TERMINAL] = { "give the unit a session of its own", NULL },
        [JB_STEP_RLIMITS] = { "set the unit's resource limits", NULL },
        [JB_STEP_PARTITION] = { "give the unit its core and its I/O priority",
                                "allow sched_setaffinity and ioprio_set, and start joulebox on "
                                "CPUs that the unit's cgroup has" },
        [JB_STEP_PRIVILEGES] = { "give up privileges", NULL },
        [JB_STEP_LANDLOCK] = { "apply the Landlock ruleset", NULL },
        [JB_STEP_SECCOMP] = { "load the seccomp filter", NULL },
    };
    if (step == JB_STEP_IMAGE)
        return jb_fail(err, JB_E_DENIED, "%.300s changed after it was hashed: try again", program);
    if (step == JB_STEP_EXEC)
        return jb_fail(err, JB_E_NOT_RUNNABLE, "%.300s cannot be run in the jail (%s): %s", program,
                       strerror(os_errno),
                       os_errno == ENOMEM    ? "raise --memory"
                       : os_errno == ETXTBSY ? "wait until it has been written"
                                             : "check that it and its interpreter are executable "
                                               "and granted with --read");
    const char *remedy = steps[step].remedy ? steps[step].remedy : general_remedy(os_errno);
    if (step == JB_STEP_SECCOMP && os_errno == EBUSY)
        remedy = "joulebox itself runs under a seccomp supervisor, and the kernel allows only one: "
                 "start it outside that";
    return jb_fail(err, JB_E_UNSUPPORTED, "cannot %s (%s): %s", steps[step].action,
                   strerror(os_errno), remedy);
}
