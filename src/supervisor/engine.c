#include "supervisor/engine.h"

#include <fcntl.h>
#include <signal.h>

#include "host/fd.h"
#include "jail/refusal.h"

const jb_engine *jb_engine_for(const jb_admitted *admitted)
{
    if (admitted->module)
        return &jb_wasm_engine;
    if (admitted->tier >= JB_S5)
        return &jb_microvm_engine;
    if (admitted->tier == JB_S4)
        return &jb_unikernel_engine;
    return NULL;
}

jb_status jb_engine_exchange(jb_arena *arena, const jb_jail *jail, const char *path, int *out,
                             jb_error *err)
{
    int fd = openat(jail->setup.handles[JB_HANDLE_STAGE],
                    jb_arena_format(arena, JB_STAGE_ROOT "%s", path),
                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return jb_refuse_setup("write", path, errno, err);
    *out = fd;
    return JB_OK;
}

jb_status jb_engine_fifo(jb_arena *arena, const jb_jail *jail, const char *path, const char *ending,
                         int *out, jb_error *err)
{
    int stage = jail->setup.handles[JB_HANDLE_STAGE];
    const char *name = jb_arena_format(arena, JB_STAGE_ROOT "%s%s", path, ending);
    if (mkfifoat(stage, name, 0600) < 0 ||
        (*out = openat(stage, name, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        return jb_refuse_setup("make a FIFO beside", path, errno, err);
    return JB_OK;
}

/* A trial takes over the signals, and Ctrl-C is meant for the whole command. */
jb_status jb_engine_run_aside(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err)
{
    sigset_t before;
    sigprocmask(SIG_BLOCK, NULL, &before);
    jb_status status = jb_run_trial(arena, plan, run, err);
    /* SIGIO may wait, for a writer of the program; it would end us. */
    sigset_t stale;
    sigemptyset(&stale);
    sigaddset(&stale, SIGIO);
    sigtimedwait(&stale, NULL, &(struct timespec){ 0 });
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (run->cancel_signal)
        raise(run->cancel_signal);
    return status;
}

jb_status jb_engine_check_kvm(jb_error *err)
{
    JB_AUTO(jb_fd_drop) int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm >= 0)
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED, "/dev/kvm cannot be opened (%s): %s", strerror(errno),
                   errno == EACCES || errno == EPERM
                       ? "join the group that owns it, usually kvm"
                       : "use a host with hardware virtualisation, and load the kvm module");
}
