#include "store/home.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "host/fd.h"
#include "host/lookup.h"
#include "store/store.h"

static bool is_absolute(const char *path)
{
    return path && path[0] == '/';
}

/* NULL if /etc/passwd does not list the user. A line that starts with a sign refers to NIS. */
static const char *listed_home(jb_arena *arena)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    uid_t uid = geteuid();
    const char *home = NULL;
    char line[PATH_MAX];
    struct passwd entry;
    for (struct passwd *user; !home && fgetpwent_r(file, &entry, line, sizeof line, &user) == 0;)
        if (user->pw_uid == uid && user->pw_name[0] != '+' && user->pw_name[0] != '-')
            home = jb_arena_text(arena, jb_str(user->pw_dir));
    fclose(file);
    return home;
}

/* The name service costs a process and may ask a server, so it is the last resort. Not to know is
 * an error, since a state folder that is not found is not hidden either. */
static jb_status user_home(jb_arena *arena, const char **out, jb_error *err)
{
    const char *home = getenv("HOME");
    if (!is_absolute(home) && !(home = listed_home(arena)))
        JB_TRY_IN(jb_lookup_home(arena, &home, err), err,
                  "set HOME, since /etc/passwd has no user %u", geteuid());
    *out = is_absolute(home) ? home : NULL;
    return JB_OK;
}

static jb_status add_chosen(jb_arena *arena, jb_strings *folders, jb_error *err)
{
    const char *chosen = getenv("JOULEBOX_HOME");
    if (!chosen || !*chosen)
        return JB_OK;
    char cwd[PATH_MAX];
    if (!is_absolute(chosen) && !getcwd(cwd, sizeof cwd))
        return jb_fail_errno(err,
                             "JOULEBOX_HOME is relative, and the working directory is unknown");
    jb_strings_add(arena, folders, is_absolute(chosen) ? chosen : jb_path_join(arena, cwd, chosen));
    return JB_OK;
}

/* Lists them in order of preference, and may stop once it has `wanted`. */
static jb_status list_folders(jb_arena *arena, size_t wanted, jb_strings *out, jb_error *err)
{
    jb_strings folders = { 0 };
    JB_TRY(add_chosen(arena, &folders, err));
    const char *state = getenv("XDG_STATE_HOME");
    if (is_absolute(state))
        jb_strings_add_once(arena, &folders, jb_path_join(arena, state, "joulebox"));
    const char *home = NULL;
    if (folders.count < wanted)
        JB_TRY(user_home(arena, &home, err));
    if (home)
        jb_strings_add_once(arena, &folders, jb_path_join(arena, home, ".local/state/joulebox"));
    JB_TRY(jb_arena_check(arena, err));
    if (folders.count == 0)
        return jb_fail(err, JB_E_NOT_FOUND,
                       "you have no home folder to keep the key and the run log in: set "
                       "JOULEBOX_HOME to a folder of your own");
    *out = folders;
    return JB_OK;
}

jb_status jb_store_folders(jb_arena *arena, jb_strings *out, jb_error *err)
{
    return list_folders(arena, SIZE_MAX, out, err);
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Makes a folder and its missing parents, so that a power failure cannot take the key's way. */
static bool make_folder(jb_arena *arena, const char *path)
{
    const char *parent = jb_path_parent(arena, path);
    bool made = mkdir(path, 0700) == 0;
    if (!made && errno == ENOENT && strlen(parent) < strlen(path) && make_folder(arena, parent))
        made = mkdir(path, 0700) == 0;
    if (!made)
        return errno == EEXIST;
    JB_AUTO(jb_fd_drop) int fd = open_folder(parent);
    return fd < 0 || fsync(fd) == 0 || errno == EINVAL;
}

static jb_status check_owner(const jb_folder *folder, jb_error *err)
{
    struct stat info;
    if (fstat(folder->fd, &info) < 0)
        return jb_folder_fail(folder, "examine", "", err);
    if (info.st_uid != geteuid())
        return jb_fail(err, JB_E_DENIED,
                       "the state folder %s belongs to user %u, not to you (%u): set JOULEBOX_HOME "
                       "to a folder of your own, or under sudo add -H",
                       folder->path, info.st_uid, geteuid());
    if (info.st_mode & S_IWOTH)
        return jb_fail(err, JB_E_DENIED,
                       "every user can write to the state folder %s: `chmod 700` it, or set "
                       "JOULEBOX_HOME to a folder of your own",
                       folder->path);
    return JB_OK;
}

jb_status jb_home_open(jb_arena *arena, bool make, jb_folder *out, jb_error *err)
{
    jb_strings folders = { 0 };
    JB_TRY(list_folders(arena, 1, &folders, err));
    jb_folder folder = { -1, folders.items[0] };
    JB_AUTO(jb_fd_drop) int fd = open_folder(folder.path);
    if (fd < 0 && errno == ENOENT) {
        if (!make)
            return jb_fail(err, JB_E_NOT_FOUND, "the state folder %s does not exist", folder.path);
        if (!make_folder(arena, folder.path))
            return jb_folder_fail(&folder, "make the state folder", "", err);
        fd = open_folder(folder.path);
    }
    if (fd < 0)
        return jb_folder_fail(&folder, "open the state folder", "", err);
    folder.fd = fd;
    JB_TRY(check_owner(&folder, err));
    *out = (jb_folder){ jb_fd_take(&fd), folder.path };
    return JB_OK;
}
