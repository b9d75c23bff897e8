#include "cli/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/named_file.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

static bool is_exposed(const jb_admitted *admitted, const char *path)
{
    return jb_storage_modes(&admitted->storage, path) & JB_WRITE;
}

/* Follows the user's links, and none that a unit with these grants could have made. */
static jb_status resolve(jb_arena *arena, const jb_admitted *admitted, const char *name,
                         jb_resolved *out, jb_error *err)
{
    char cwd[PATH_MAX] = "/";
    if (name[0] != '/' && !getcwd(cwd, sizeof cwd))
        return jb_fail_errno(err, "cannot find the working directory");
    const char *whole = name[0] == '/' ? name : jb_path_join(arena, cwd, name);
    jb_links links = { 0 };
    jb_resolved folder;
    JB_TRY(jb_resolve(arena, "/", jb_path_parent(arena, whole), &links, &folder, err));
    const char *own = jb_path_join(arena, folder.path, jb_path_name(whole));
    size_t links_to_folder = links.count;
    JB_TRY(jb_resolve(arena, "/", own, &links, out, err));
    if (links.count > links_to_folder && is_exposed(admitted, own)) {
        *out = (jb_resolved){ own, S_IFLNK };
        links.count = links_to_folder;
    }
    for (size_t i = 0; i < links.count; i++)
        if (is_exposed(admitted, links.items[i].path))
            return jb_fail(err, JB_E_DENIED,
                           "it leads through the link %.300s, which a unit could have made: name "
                           "the folder itself",
                           links.items[i].path);
    return JB_OK;
}

static jb_status plan(jb_arena *arena, const jb_admitted *admitted, const char *name,
                      jb_output_file *file, jb_error *err)
{
    if (jb_names_stream(name)) {
        file->fd = open(name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
        return file->fd < 0 ? jb_fail_errno(err, "cannot be opened") : JB_OK;
    }
    jb_resolved found;
    JB_TRY(resolve(arena, admitted, name, &found, err));
    if (found.type == S_IFDIR || !*name || jb_ends_with(name, "/"))
        return jb_fail(err, JB_E_MALFORMED, "is a folder: name a file");
    for (size_t i = 0; i < admitted->hidden.count; i++)
        if (jb_path_within(found.path, admitted->hidden.items[i]))
            return jb_fail(err, JB_E_DENIED,
                           "is in the state folder or leads to the key: name a file elsewhere");
    file->path = found.path;
    file->exposed = is_exposed(admitted, found.path);
    bool in_place = found.type && !file->exposed;
    if (access(in_place ? found.path : jb_path_parent(arena, found.path), W_OK) < 0)
        return jb_fail_errno(err, "cannot be written");
    return JB_OK;
}

jb_status jb_output_file_plan(jb_arena *arena, const jb_admitted *admitted, const char *option,
                              const char *name, jb_output_file *out, jb_error *err)
{
    jb_output_file file = { .option = option, .path = name, .fd = -1 };
    if (name)
        JB_TRY_IN(plan(arena, admitted, name, &file, err), err, "%s %.300s", option, name);
    *out = file;
    return JB_OK;
}

static bool write_document(int fd, jb_bytes document)
{
    return jb_fd_write(fd, document) && jb_fd_write(fd, jb_str("\n"));
}

static bool write_new(int folder, const char *name, int flags, jb_bytes document)
{
    JB_AUTO(jb_fd_drop)
    int fd =
        jb_open_how(folder, name, O_WRONLY | O_CREAT | O_NOCTTY | flags, 0666, RESOLVE_NO_SYMLINKS);
    return fd >= 0 && write_document(fd, document) && close(jb_fd_take(&fd)) == 0;
}

static bool replace(jb_arena *arena, const char *path, jb_bytes document)
{
    JB_AUTO(jb_fd_drop)
    int folder = jb_open_exact(AT_FDCWD, jb_path_parent(arena, path), O_PATH | O_DIRECTORY);
    const char *draft = jb_arena_format(arena, ".joulebox-%d-%" PRIx64, getpid(), jb_steady_us());
    if (folder < 0)
        return false;
    if (write_new(folder, draft, O_EXCL, document) &&
        renameat(folder, draft, folder, jb_path_name(path)) == 0)
        return true;
    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}

jb_status jb_output_file_write(jb_arena *arena, const jb_output_file *file, jb_bytes document,
                               jb_error *err)
{
    if (!file->path)
        return JB_OK;
    bool written = file->fd >= 0   ? write_document(file->fd, document)
                   : file->exposed ? replace(arena, file->path, document)
                                   : write_new(AT_FDCWD, file->path, O_TRUNC, document);
    return written ? JB_OK
                   : jb_fail_errno(err, "%s %.300s: cannot be written", file->option, file->path);
}

void jb_output_file_drop(jb_output_file *file)
{
    jb_fd_drop(&file->fd);
}
