/* Where the files of a run lie while it is not suspended. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "core/storage.h"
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
    JB_AUTO(jb_folder_drop) jb_folder all = { .fd = -1 };
    JB_TRY(open_all(run, &all, err));
    return open_one(run, &all, out, err);
}

bool jb_durable_has_workspace(const jb_durable *run)
{
    const char *all = NULL;
    return jb_workspaces_path(run, &all, &(jb_error){ 0 }) == JB_OK &&
           access(jb_path_join(run->arena, all, run->setting.place), F_OK) == 0;
}

/* Which files a unit changed is not known, so this is for their whole file system. */
jb_status jb_durable_workspace_sync(const jb_durable *run, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder all = { .fd = -1 };
    JB_TRY(open_all(run, &all, err));
    return syncfs(all.fd) < 0 ? jb_folder_fail(&all, "sync", run->setting.place, err) : JB_OK;
}

static const char *first_in_the_way(const jb_storage *storage)
{
    for (size_t i = 0; i < storage->count; i++) {
        const jb_storage_rule *rule = &storage->rules[i];
        if (jb_path_within(rule->path, JB_WORKSPACE) || (rule->tree && !rule->path[1]))
            return rule->path;
    }
    return NULL;
}

jb_status jb_durable_workspace_check(const jb_durable *run, const jb_request *options,
                                     jb_error *err)
{
    const char *all = NULL;
    jb_storage storage;
    JB_TRY(jb_workspaces_path(run, &all, err));
    JB_TRY(jb_storage_compile(run->arena, &run->record.unit.grants, &storage, err));
    const jb_storage_rule *carve = jb_storage_carve_at(
        &storage, jb_path_join(run->arena, all, run->setting.place), JB_ALL_MODES);
    if (carve)
        return jb_fail(err, JB_E_DENIED,
                       "the carve-out of %.200s covers the run's own workspace in %.200s: narrow "
                       "it, or set JOULEBOX_WORKSPACES to a folder outside it",
                       carve->path, all);
    if (jb_path_within(all, JB_WORKSPACE)) /* then it is shown where it is */
        return JB_OK;
    const char *path = first_in_the_way(&storage);
    if (path)
        return jb_fail(err, JB_E_DENIED,
                       "the grant of %.200s leaves no room for the run's own " JB_WORKSPACE
                       ": grant other folders, or set JOULEBOX_WORKSPACES to one in this "
                       "host's " JB_WORKSPACE,
                       path);
    /* A server's carve-outs go with every call, and may well mean the host's own folder. */
    if (options->ceiling && access(JB_WORKSPACE, F_OK) == 0)
        return JB_OK;
    for (size_t i = 0; i < storage.carve_count; i++)
        if (jb_path_within(storage.carves[i].path, JB_WORKSPACE))
            return jb_fail(err, JB_E_DENIED,
                           "a run has all of its " JB_WORKSPACE ": drop the carve-out of %.200s",
                           storage.carves[i].path);
    return JB_OK;
}

jb_status jb_durable_workspace_make(const jb_durable *run, jb_folder *out, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder all = { .fd = -1 };
    JB_TRY(open_all(run, &all, err));
    JB_TRY(jb_remove_folder(all.fd, run->setting.place, err));
    if (mkdirat(all.fd, run->setting.place, 0700) < 0)
        return jb_folder_fail(&all, "make", run->setting.place, err);
    JB_TRY(open_one(run, &all, out, err));
    return jb_folder_sync(&all, run->setting.place, out->fd, err);
}

jb_status jb_durable_workspace_remove(const jb_durable *run, const char *place, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder all = { .fd = -1 };
    if (jb_workspaces_path(run, &all.path, err) != JB_OK || access(all.path, F_OK) < 0)
        return JB_OK;
    JB_TRY(open_all(run, &all, err));
    return jb_remove_folder(all.fd, place, err);
}
