#include "host/manifest_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "host/file.h"

static jb_status locate(jb_arena *arena, const char **path, jb_error *err)
{
    static const char *const names[] = { ".devcontainer/devcontainer.json", ".devcontainer.json",
                                         "devcontainer.json" };
    struct stat info;
    if (stat(*path, &info) < 0 || !S_ISDIR(info.st_mode))
        return JB_OK;
    for (size_t i = 0; i < JB_COUNT(names); i++) {
        const char *candidate = jb_path_join(arena, *path, names[i]);
        if (stat(candidate, &info) < 0)
            continue;
        /* A project chooses this file, and a link may make it the user's input or terminal. */
        if (!S_ISREG(info.st_mode))
            return jb_fail(err, JB_E_MALFORMED, "%.300s is not a file", candidate);
        *path = candidate;
        return JB_OK;
    }
    return jb_fail(err, JB_E_MALFORMED, "the folder %.300s has no %s or %s: name the file", *path,
                   names[0], names[1]);
}

jb_status jb_manifest_load(jb_arena *arena, const char *path, jb_manifest *out, const char **found,
                           jb_error *err)
{
    jb_bytes bytes = { 0 };
    JB_TRY(locate(arena, &path, err));
    JB_TRY_IN(jb_file_read(arena, AT_FDCWD, path, JB_MANIFEST_MAX_FILE_BYTES, &bytes, err), err,
              "%.200s", path);
    JB_TRY_IN(jb_manifest_read(arena, bytes, out, err), err, "%.100s", path);
    if (found)
        *found = path;
    return JB_OK;
}
