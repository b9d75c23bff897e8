/* Where the files of a run lie while it is not suspended. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "flow/durable/parts.h"
#include "host/file.h"
#include "host/remove.h"

#define REMEDY "set JOULEBOX_WORKSPACES to a folder of your own, outside the state folder"

jb_status jb_workspaces_path(const jb_durable *run, const char **out, jb_error *err)
{
    const char *chosen = getenv("JOULEBOX_WORKSPACES");
    jb_resolved state;
    jb_resolved found;
    if (chosen && *chosen && *chosen != '/')
        return jb_fail(err, JB_E_DENIED, "JOULEBOX_WORKSPACES must be an absolute path");
    JB_TRY(jb_resolve(run->arena, "/", jb_store_folder(run->store)->path, NULL, &state, err));
    found.path = jb_arena_format(run->arena, "%s.workspaces", state.path);
    if (chosen && *chosen)
        JB_TRY(jb_resolve(run->arena, "/", chosen, NULL, &found, err));
    if (jb_path_within(found.path, state.path) || !jb_utf8_valid(jb_str(found.path)))
        return jb_fail(err, JB_E_DENIED, "no unit can be shown %.300s: " REMEDY, found.path);
    *out = found.path;
    return JB_OK;
}

/* Beside a state folder in /tmp, another user could have made it. */
static jb_status open_all(const jb_durable *run, jb_folder *out, jb_error *err)
{
    struct stat info;
    JB_TRY(jb_workspaces_path(run, &out->path, err));
    if ((mkdir(out->path, 0700) < 0 && errno != EEXIST) ||
        (out->fd = jb_open_exact(AT_FDCWD, out->path, O_RDONLY | O_DIRECTORY)) < 0 ||
        fstat(out->fd, &info) < 0)
        return jb_fail(err, JB_E_SYSTEM, "cannot keep workspaces in %.300s (%s): " REMEDY,
                       out->path, strerror(errno));
    if (info.st_uid != geteuid() || (info.st_mode & S_IWOTH))
        return jb_fail(err, JB_E_DENIED, "other users can write to %.300s: " REMEDY, out->path);
    return JB_OK;
}

/* A unit may have closed it to its owner, and so to the next exec. */
static jb_status open_one(const jb_durable *run, const jb_folder *all, jb_folder *out,
                          jb_error *err)
{
    JB_AUTO(jb_fd_drop) int held = jb_open_exact(all->fd, run->setting.place, O_PATH | O_DIRECTORY);
    out->path = jb_path_join(run->arena, all->path, run->setting.place);
    if (held < 0 || chmod(jb_fd_link(held).text, 0700) < 0 ||
        (out->fd = openat(held, ".", O_RDONLY | O_CLOEXEC)) < 0)
        return jb_fail(err, JB_E_SYSTEM,
                       "cannot open the workspace %.300s (%s): put it back, or set "
                       "JOULEBOX_WORKSPACES as it was",
                       out->path, strerror(errno));
    return jb_arena_check(run->arena, err);
}

jb_status jb_durable_workspace_open(const jb_durable *run, jb_folder *out, jb_error *err)
{
    JB_AUTO(jb_durable_folder_drop) jb_folder all = { .fd = -1 };
    JB_TRY(open_all(run, &all, err));
    return open_one(run, &all, out, err);
}

jb_status jb_durable_workspace_make(const jb_durable *run, jb_folder *out, jb_error *err)
{
    JB_AUTO(jb_durable_folder_drop) jb_folder all = { .fd = -1 };
    JB_TRY(open_all(run, &all, err));
    JB_TRY(jb_remove_folder(all.fd, run->setting.place, err));
    if (mkdirat(all.fd, run->setting.place, 0700) < 0)
        return jb_folder_fail(&all, "make", run->setting.place, err);
    JB_TRY(open_one(run, &all, out, err));
    return jb_folder_sync(&all, run->setting.place, out->fd, err);
}

jb_status jb_durable_workspace_remove(const jb_durable *run, const char *place, jb_error *err)
{
    JB_AUTO(jb_durable_folder_drop) jb_folder all = { .fd = -1 };
    if (jb_workspaces_path(run, &all.path, err) != JB_OK || access(all.path, F_OK) < 0)
        return JB_OK;
    JB_TRY(open_all(run, &all, err));
    return jb_remove_folder(all.fd, place, err);
}
