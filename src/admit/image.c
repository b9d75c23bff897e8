/* Follows the program to the interpreters and the loader that it needs, so that a refusal can name
 * what execve would only call ENOENT. The jail, not this check, is what confines them. */
#include <fcntl.h>

#include "admit/reach.h"
#include "admit/sight.h"
#include "admit/steps.h"
#include "admit/unikernel.h"
#include "base/path.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/executable.h"
#include "host/fd.h"
#include "host/file.h"

/* The kernel's limit on scripts that interpret scripts. */
enum { MAX_SCRIPTS = 5 };

static jb_status open_file(const char *path, int *out, struct stat *info, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, info) < 0)
        return jb_fail(err, JB_E_NOT_RUNNABLE,
                       "%.300s cannot be read (%s), so it cannot be attested", path,
                       strerror(errno));
    if (!S_ISREG(info->st_mode))
        return jb_fail(err, JB_E_NOT_RUNNABLE, "%.300s is not a file", path);
    *out = jb_fd_take(&fd);
    return JB_OK;
}

static jb_status read_file(jb_arena *arena, const char *path, const char *source, int fd,
                           const struct stat *info, jb_executable *out, jb_error *err)
{
    jb_error cause;
    jb_status status = jb_executable_read(arena, fd, out, &cause);
    if (status != JB_E_UNSUPPORTED && access(source, X_OK) < 0) {
        if (source != path && !(info->st_mode & S_IXOTH))
            return jb_fail(err, JB_E_NOT_RUNNABLE,
                           "the image's %.300s is not executable: name its interpreter before it",
                           path);
        if (info->st_mode & S_IXOTH)
            return jb_fail(err, JB_E_NOT_RUNNABLE,
                           "%.300s is not executable where it lies (a noexec mount?): copy it "
                           "elsewhere",
                           path);
        return jb_fail(err, JB_E_NOT_RUNNABLE,
                       "%.300s is not executable: run chmod +x %.300s, or name its interpreter "
                       "before it",
                       path, jb_text_shell_word(arena, path));
    }
    return status == JB_OK ? JB_OK : jb_fail(err, status, "%.300s %.600s", path, cause.text);
}

static jb_status read_given(jb_arena *arena, jb_admitted *admitted, int *fd, jb_executable *out,
                            jb_error *err)
{
    *fd = jb_given_open(admitted->given_program);
    if (*fd < 0 || fstat(*fd, &admitted->image_info) < 0)
        return jb_fail_errno(err, "cannot hold %.300s", admitted->image);
    jb_error cause;
    jb_status status = jb_executable_read(arena, *fd, out, &cause);
    return status == JB_OK ? JB_OK
                           : jb_fail(err, status, "%.300s %.600s", admitted->image, cause.text);
}

/* "#!/usr/bin/env node" searches the unit's PATH. */
static void note_env_search(jb_arena *arena, const jb_search *search, jb_admitted *admitted,
                            const jb_executable *script)
{
    if (search->chosen || strcmp(jb_path_name(script->needs), "env") != 0)
        return;
    const char *words = script->argument;
    words += jb_starts_with(words, "-S ") ? strlen("-S ") : 0;
    const char *name = jb_arena_text(arena, jb_bytes_of(words, strcspn(words, " \t")));
    if (!*name || strchr(name, '/'))
        return;
    const char *difference = jb_search_difference(
        arena, admitted, name, jb_search_as_unit(arena, admitted, search->folders, name));
    if (difference)
        jb_strings_add(arena, &admitted->notes, difference);
}

/* Finds the interpreter or the loader of `user`. */
static jb_status find_needed(jb_arena *arena, jb_admitted *admitted, const char *user,
                             const jb_executable *executable, const char **out, jb_error *err)
{
    const char *role = executable->argument ? "interpreter" : "loader";
    if (admitted->tree) {
        const char *path = jb_sight_find_file(arena, admitted, executable->needs);
        if (!path)
            return jb_fail(err, JB_E_NOT_RUNNABLE,
                           "%.300s needs the %s %.300s, which is neither in the image nor granted: "
                           "use an image that has it",
                           user, role, executable->needs);
        *out = path;
        return JB_OK;
    }
    jb_links links = { 0 };
    jb_resolved found;
    bool is_file =
        jb_reach_find(arena, admitted, executable->needs, &links, &found) && S_ISREG(found.type);
    JB_TRY(jb_reach_check_detour(arena, admitted, executable->needs, &links, err));
    if (admitted->ceiling && !(is_file && jb_reach_may_tell(arena, admitted, found.path)))
        return jb_fail(err, JB_E_NOT_RUNNABLE,
                       "%.250s needs the %s %.250s, which is missing or may not be read: name "
                       "another, or add %.400s",
                       user, role, executable->needs,
                       jb_reach_read_option(arena, executable->needs));
    if (!is_file)
        return jb_fail(err, JB_E_NOT_RUNNABLE,
                       "%.300s needs the %s %.300s, and this host has no such file: install it, or "
                       "%s",
                       user, role, executable->needs,
                       executable->argument ? "correct the #! line" : "rebuild the program here");
    if (!jb_reach_readable(admitted, found.path)) {
        const char *options = executable->argument
                                  ? jb_reach_toolchain_options(arena, admitted, executable->needs)
                                  : jb_reach_read_option(arena, jb_path_parent(arena, found.path));
        return jb_fail(err, JB_E_NOT_RUNNABLE,
                       "%.250s needs the %s %.250s, which is not granted: add %.400s", user, role,
                       executable->needs, options ? options : "a copy of it in a granted folder");
    }
    jb_reach_keep_links(arena, admitted, &links);
    *out = found.path;
    return JB_OK;
}

static jb_status check_needs(jb_arena *arena, const jb_search *search, jb_admitted *admitted,
                             jb_executable executable, jb_error *err)
{
    const char *path = admitted->image;
    for (int scripts = 1; executable.needs; scripts++) {
        JB_TRY(find_needed(arena, admitted, path, &executable, &path, err));
        if (!executable.argument) {
            admitted->loader = path;
            break;
        }
        jb_strings_add(arena, &admitted->interpreters, path);
        if (scripts > MAX_SCRIPTS)
            return jb_fail(
                err, JB_E_NOT_RUNNABLE,
                "%.300s starts a chain of more than %d #! lines: name a real interpreter",
                admitted->image, MAX_SCRIPTS);
        note_env_search(arena, search, admitted, &executable);
        JB_AUTO(jb_fd_drop) int fd = -1;
        struct stat info;
        const char *source = jb_sight_source(arena, admitted, path);
        JB_TRY(open_file(source, &fd, &info, err));
        JB_TRY(read_file(arena, path, source, fd, &info, &executable, err));
    }
    return JB_OK;
}

jb_status jb_admit_image(jb_arena *arena, const jb_search *search, jb_admitted *admitted,
                         jb_error *err)
{
    const char *path = admitted->image;
    const struct stat *before = &admitted->image_info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    jb_executable executable;
    if (admitted->given_program) {
        JB_TRY(read_given(arena, admitted, &fd, &executable, err));
    } else {
        JB_TRY(open_file(admitted->image_source, &fd, &admitted->image_info, err));
        JB_TRY(read_file(arena, path, admitted->image_source, fd, before, &executable, err));
    }
    if (admitted->tier == JB_S4)
        JB_TRY(jb_unikernel_check_image(admitted, fd, executable.argument != NULL, err));
    JB_TRY(check_needs(arena, search, admitted, executable, err));
    JB_TRY_IN(jb_fd_id(fd, &admitted->unit.image_id, err), err, "%.300s", path);
    struct stat after;
    if (fstat(fd, &after) < 0)
        return jb_fail_errno(err, "look at %.300s", path);
    if (after.st_size != before->st_size || !jb_time_equal(after.st_mtim, before->st_mtim) ||
        !jb_time_equal(after.st_ctim, before->st_ctim))
        return jb_fail(err, JB_E_DENIED,
                       "%.300s changed while it was hashed: run it once it is written", path);
    return JB_OK;
}
