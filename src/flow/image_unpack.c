/* Layers are unpacked by a run of their own, which leaves no evidence. One that took umoci over
 * could choose only the files of its own image. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/statvfs.h>

#include "admit/system.h"
#include "base/number.h"
#include "base/path.h"
#include "core/glob.h"
#include "flow/image_steps.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/run.h"
#include "supervisor/sidecar.h"

enum { WATCH_EVERY_MS = 50, WALL_MINUTES = 60, BLOCK_BYTES = 4096 };

/* Others write to the same disk meanwhile, and need some of it left. */
#define SLACK_BYTES JB_GIB
#define RESERVE_BYTES (128 * JB_MIB)

typedef struct {
    jb_arena *arena;
    const char *umoci, *draft;
} task;

static jb_status make_request(const task *t, jb_request *request, jb_error *err)
{
    jb_arena *arena = t->arena;
    const char *layout = jb_path_join(arena, t->draft, "layout");
    const char *out = jb_path_join(arena, t->draft, "out");
    const char *argv[] = { "/bin/sh", "-c",
                           "exec \"$0\" raw unpack --rootless --image ../layout tree 2>log",
                           t->umoci };
    *request = (jb_request){ .cwd = out, .draft = t->draft };
    JB_TRY(jb_system_defaults(arena, request, err));
    for (size_t i = 0; i < JB_COUNT(argv); i++)
        jb_strings_add(arena, &request->argv, argv[i]);
    jb_grants *grants = &request->grants;
    grants->compute.wall_time_ms = (uint64_t)WALL_MINUTES * 60 * 1000;
    jb_strings_add(arena, &grants->storage.read, jb_glob_join(arena, layout, "**"));
    jb_strings *lists[] = { &grants->storage.read, &grants->storage.write,
                            &grants->storage.delete };
    for (size_t i = 0; i < JB_COUNT(lists); i++)
        jb_strings_add(arena, lists[i], jb_glob_join(arena, out, "**"));
    JB_TRY(jb_arena_check(arena, err));
    return jb_grants_settle(grants, err);
}

static jb_status run_umoci(const task *t, jb_error *err)
{
    jb_request request;
    jb_plan plan;
    jb_run run;
    JB_TRY(make_request(t, &request, err));
    JB_TRY(jb_plan_make(t->arena, &request, &plan, err));
    JB_TRY(jb_run_trial(t->arena, &plan, &run, err));
    if (run.outcome.kind == JB_COMPLETED)
        return JB_OK;
    if (run.outcome.kind == JB_TERMINATED)
        return jb_fail(err, JB_E_DENIED, "umoci was stopped (%s)",
                       jb_breach_names[run.outcome.breach]);
    JB_AUTO(jb_fd_drop)
    int log = jb_open_exact(AT_FDCWD, jb_path_join(t->arena, request.cwd, "log"),
                            O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return jb_fail(err, JB_E_DENIED, "umoci failed: %s", jb_last_complaint(t->arena, log));
}

static int work(void *context)
{
    jb_error err = { 0 };
    err.status = run_umoci(context, &err);
    return !jb_fd_write(JB_CHILD_CHANNEL, jb_bytes_of(&err, sizeof err));
}

/* No limit of a run bounds what it writes, and a small layer may unpack to any size. */
static bool takes_too_much(const char *draft, const struct statvfs *before, uint64_t most_bytes)
{
    struct statvfs now;
    if (statvfs(draft, &now) < 0)
        return false;
    uint64_t lost_bytes = jb_max(jb_left(before->f_bavail, now.f_bavail) * now.f_frsize,
                                 jb_left(before->f_favail, now.f_favail) * BLOCK_BYTES);
    return lost_bytes > most_bytes + SLACK_BYTES ||
           (lost_bytes && now.f_bavail * now.f_frsize < RESERVE_BYTES);
}

jb_status jb_image_unpack(jb_arena *arena, const char *draft, uint64_t most_bytes, jb_error *err)
{
    task t = { arena, jb_sidecar_find(arena, (const char *const[]){ "umoci", NULL }), draft };
    if (!t.umoci)
        return jb_fail(err, JB_E_UNSUPPORTED, "install umoci, in /usr/bin or /usr/local/bin");
    struct statvfs before;
    int ends[2];
    if (statvfs(draft, &before) < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return jb_fail_errno(err, "cannot watch %.300s", draft);
    JB_AUTO(jb_fd_drop) int answer = ends[0];
    JB_AUTO(jb_fd_drop) int theirs = ends[1];
    int child = -1;
    JB_TRY(jb_child_start((int[]){ -1, -1, -1, theirs }, work, &t, &child, err));
    bool stopped = false;
    while (poll(&(struct pollfd){ child, POLLIN, 0 }, 1, WATCH_EVERY_MS) <= 0)
        if (!stopped && (stopped = takes_too_much(draft, &before, most_bytes)))
            jb_child_signal(child, SIGTERM);
    jb_child_reap(&child);
    if (stopped)
        return jb_fail(
            err, JB_E_DENIED,
            "it outgrows the cache or the disk: raise JOULEBOX_IMAGE_CACHE, or make room");
    if (read(answer, err, sizeof *err) != sizeof *err)
        return jb_fail(err, JB_E_SYSTEM, "the process that supervised umoci died");
    return err->status;
}
