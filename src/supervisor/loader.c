#include "supervisor/loader.h"

#include <fcntl.h>

#include "base/path.h"
#include "host/executable.h"
#include "host/fd.h"
#include "host/resolve.h"

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif

const char *jb_tool_resolve(jb_arena *arena, const char *path, struct stat *info)
{
    jb_resolved found;
    jb_error ignored;
    return path && jb_resolve(arena, "/", path, NULL, &found, &ignored) == JB_OK &&
                   stat(found.path, info) == 0
               ? found.path
               : NULL;
}

const char *jb_tool_identity(jb_arena *arena, const struct stat *info)
{
    return jb_arena_format(arena, "%jd %jd.%ld", (intmax_t)info->st_size,
                           (intmax_t)info->st_mtim.tv_sec, info->st_mtim.tv_nsec);
}

/* NULL unless it is this processor's: where there is a lib64, lib may hold the one for 32 bits. */
static const char *c_library_in(jb_arena *arena, const char *folder)
{
    struct stat info;
    const char *path = jb_tool_resolve(arena, jb_path_join(arena, folder, "libc.so.6"), &info);
    JB_AUTO(jb_fd_drop) int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    jb_executable start;
    jb_error ignored;
    return fd >= 0 && jb_executable_read(arena, fd, &start, &ignored) == JB_OK ? path : NULL;
}

static const char *find_c_library(jb_arena *arena, const char *loader)
{
    static const char *const usual[] = {
        ("/lib/" MULTIARCH), ("/usr/lib/" MULTIARCH), "/lib64", "/usr/lib64", "/lib", "/usr/lib",
    };
    const char *found = c_library_in(arena, jb_path_parent(arena, loader));
    for (size_t i = 0; !found && i < JB_COUNT(usual); i++)
        found = c_library_in(arena, usual[i]);
    return found;
}

jb_status jb_loader_find(jb_arena *arena, const char *program, jb_loader *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    jb_executable start = { 0 };
    if (fd < 0 || !jb_executable_is_elf(fd) || jb_executable_read(arena, fd, &start, err) != JB_OK)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%.300s is no program that this user can read and start in a jail", program);
    jb_loader loader = { 0 };
    if (start.needs) {
        loader.program = jb_tool_resolve(arena, start.needs, &loader.info);
        const char *c_library = loader.program ? find_c_library(arena, loader.program) : NULL;
        JB_TRY(jb_arena_check(arena, err));
        if (!c_library)
            return jb_fail(
                err, JB_E_UNSUPPORTED,
                "%.300s needs the loader %.200s and its libc.so.6, which this host lacks", program,
                start.needs);
        loader.libraries = jb_path_parent(arena, c_library);
    }
    *out = loader;
    return jb_arena_check(arena, err);
}
