/* Binds the files that a unit is given into its id. */
#include <fcntl.h>

#include "admit/reach.h"
#include "admit/steps.h"
#include "base/number.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/tree.h"

#define MAX_ARGUMENT_FILE_BYTES (64 * JB_MIB)

/* The resolved path of the file that `name` leads the unit to, or NULL. Most arguments name none,
 * and cost one system call. */
static const char *file_named(jb_arena *arena, const jb_admitted *admitted, int cwd_fd,
                              const char *name)
{
    struct stat info;
    if (fstatat(cwd_fd, jb_unit_host_path(arena, &admitted->unit.mounts, name), &info, 0) < 0 ||
        !S_ISREG(info.st_mode) || (uint64_t)info.st_size > MAX_ARGUMENT_FILE_BYTES)
        return NULL;
    jb_links links = { 0 };
    jb_resolved found;
    return jb_reach_find(arena, admitted, name, &links, &found) &&
                   jb_reach_readable(admitted, found.path) && jb_reach_has_links(admitted, &links)
               ? found.path
               : NULL;
}

static void add_named_files(jb_arena *arena, const jb_admitted *admitted, jb_strings *paths)
{
    const jb_strings *argv = &admitted->unit.argv;
    JB_AUTO(jb_fd_drop)
    int cwd_fd = argv->count > 1 ? open(admitted->cwd, O_PATH | O_CLOEXEC) : -1;
    for (size_t i = 1; i < argv->count; i++) {
        const char *names[2];
        for (size_t n = jb_reach_names_in(argv->items[i], names); n-- > 0;) {
            const char *path = file_named(arena, admitted, cwd_fd, names[n]);
            if (path)
                jb_strings_add(arena, paths, path);
        }
    }
}

static jb_status check_hidden(const jb_admitted *admitted, const char *path, jb_error *err)
{
    if (jb_reach_hidden(admitted, path))
        return jb_fail(
            err, JB_E_DENIED,
            "it is part of the state folder or leads to the key, so no unit may read it");
    const char *held = jb_reach_hidden_within(admitted, path);
    if (held)
        return jb_fail(err, JB_E_DENIED,
                       "it holds %.300s, which no unit may read: name a smaller folder", held);
    return JB_OK;
}

jb_status jb_admit_workspace(const jb_admitted *admitted, jb_input *workspace, jb_error *err)
{
    const char *path = workspace->path;
    JB_TRY(check_hidden(admitted, path, err));
    /* The job has granted all of it, so only a carve-out or the jail's own can be in the way. */
    if (jb_reach_is_kernel(path) || !jb_reach_readable(admitted, path))
        return jb_fail(err, JB_E_DENIED, "no unit can be shown it: use another folder");
    JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return jb_fail_errno(err, "cannot be opened");
    return jb_tree_workspace_id(fd, path, &admitted->storage, &workspace->id, err);
}

static jb_status check_input(jb_arena *arena, const jb_admitted *admitted, const char *path,
                             jb_error *err)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return jb_fail(err, JB_E_DENIED, "%s: name a file or folder that is there before the run",
                       strerror(errno));
    bool folder = S_ISDIR(info.st_mode);
    if ((!folder && !S_ISREG(info.st_mode)) || jb_reach_is_kernel(path))
        return jb_fail(err, JB_E_DENIED, "only a file or a folder has an id: save it to a file");
    JB_TRY(check_hidden(admitted, path, err));
    if (jb_storage_carve_at(&admitted->storage, path, JB_READ) ||
        (folder && (jb_storage_modes(&admitted->storage, path) & JB_READ) &&
         !jb_reach_readable_throughout(admitted, path)))
        return jb_fail(err, JB_E_DENIED,
                       "the grants keep part of it from the unit: name only what it may read");
    if (folder ? !jb_reach_readable_throughout(admitted, path) : !jb_reach_readable(admitted, path))
        return jb_fail(err, JB_E_DENIED, "it is not granted for reading: add %.400s",
                       jb_reach_read_option(arena, path));
    return JB_OK;
}

jb_status jb_admit_inputs(jb_arena *arena, const jb_request *request, const jb_input *workspace,
                          jb_admitted *admitted, jb_error *err)
{
    jb_strings paths = { 0 };
    for (size_t i = 0; i < request->inputs.count; i++) {
        const char *path = request->inputs.items[i];
        JB_TRY_IN(check_input(arena, admitted, path, err), err, "--input %.300s", path);
        jb_strings_add(arena, &paths, path);
    }
    if (workspace->path)
        jb_strings_add(arena, &paths, workspace->path);
    add_named_files(arena, admitted, &paths);
    jb_strings_make_set(&paths);

    jb_unit *unit = &admitted->unit;
    unit->inputs = jb_arena_array(arena, paths.count, sizeof *unit->inputs);
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (workspace->path && strcmp(path, workspace->path) == 0) {
            unit->inputs[unit->input_count++] = *workspace;
            continue;
        }
        JB_AUTO(jb_fd_drop)
        int fd = jb_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        /* What the caller may not read, the unit may not either. */
        if (fd < 0 && errno == EACCES && !jb_strings_has(&request->inputs, path))
            continue;
        if (fd < 0)
            return jb_fail_errno(err, "the input %.300s cannot be opened", path);
        jb_input *input = &unit->inputs[unit->input_count++];
        input->path = path;
        JB_TRY_IN(jb_tree_id(fd, &input->id, err), err, "the input %.300s", path);
    }
    return JB_OK;
}
