/* The checks that need no unit. They make no file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/doctor.h"
#include "host/lookup.h"
#include "jail/landlock.h"
#include "store/log.h"
#include "supervisor/injector.h"

/* Whether the first run could make the folder, which does not exist. */
static jb_status check_makeable(jb_arena *arena, const char **detail, jb_error *err)
{
    jb_strings folders = { 0 };
    JB_TRY(jb_store_folders(arena, &folders, err));
    jb_folder folder = { -1, folders.items[0] };
    const char *parent = folder.path;
    struct stat info;
    while (lstat(parent, &info) < 0 && errno == ENOENT && strlen(parent) > 1)
        parent = jb_path_parent(arena, parent);
    if (faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS) < 0)
        return jb_folder_fail(&folder, "make the state folder", "", err);
    *detail = jb_arena_format(arena, "the first run makes %s and a key", folder.path);
    return JB_OK;
}

static jb_status check_state(jb_arena *arena, const char **detail, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_status status = jb_store_find(arena, &store, err);
    if (status != JB_OK)
        return status == JB_E_NOT_FOUND ? check_makeable(arena, detail, err) : status;
    const jb_folder *folder = jb_store_folder(store);
    if (faccessat(folder->fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return jb_folder_fail(folder, "write to the state folder", "", err);
    jb_public_key key;
    status = jb_store_key(store, false, &key, err);
    if (status == JB_E_NOT_FOUND) {
        *detail = jb_arena_format(arena, "the first run makes a key in %s", folder->path);
        return JB_OK;
    }
    JB_TRY(status);
    struct stat info;
    if (fstatat(folder->fd, JB_LOG_FILE, &info, AT_SYMLINK_NOFOLLOW) == 0)
        JB_TRY(jb_store_prepare(store, err));
    else
        JB_TRY(jb_custody_prove(jb_store_custody(store), err));
    const jb_held *held = jb_store_custody(store)->held;
    jb_host_id id = jb_host_id_of(&key);
    *detail =
        held ? jb_arena_format(arena, "%s names the key %s, which signs, and is %s", folder->path,
                               id.text, jb_held_record_place(arena, &held->record))
             : jb_arena_format(arena, "%s holds the key %s, in a file", folder->path, id.text);
    return JB_OK;
}

jb_finding jb_check_state(jb_doctor *doctor)
{
    jb_error err;
    jb_finding found = { .status = JB_CHECK_WORKS };
    if (check_state(doctor->arena, &found.detail, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_FAILED, &err);
    return found;
}

jb_finding jb_check_landlock(jb_doctor *doctor)
{
    jb_error err;
    int abi = 0;
    if (jb_landlock_abi(&abi, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_FAILED, &err);
    uint64_t handled = jb_landlock_handled(abi).handled_files;
    const char *method = jb_arena_format(doctor->arena, "ABI %d", abi);
    if (handled & JB_LANDLOCK_RESOLVE_UNIX)
        return (jb_finding){ JB_CHECK_WORKS, "it has every right that joulebox uses", method,
                             NULL };
    return (jb_finding){
        JB_CHECK_LIMITED,
        jb_arena_format(doctor->arena, "a unit can connect to a Unix socket in a read-only grant%s",
                        handled & JB_LANDLOCK_REFER ? "" : ", and renames between folders fail"),
        method,
        "grant no folder that holds a service's socket, or use a kernel with Landlock ABI 9",
    };
}

jb_finding jb_check_names(jb_doctor *doctor)
{
    jb_error err;
    if (jb_lookup_try(doctor->arena, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS,
                         .detail = JB_LOOKUP_PROGRAM " answers; no name server was asked" };
}

jb_finding jb_check_injector(jb_doctor *doctor)
{
    jb_arena *arena = doctor->arena;
    jb_error err;
    const char *program = NULL;
    if (jb_injector_find(arena, &program, &err) != JB_OK ||
        jb_injector_try(arena, program, &err) != JB_OK)
        return jb_finding_of(arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, .detail = jb_arena_format(
                                             arena, "%s confined itself and made a CA", program) };
}
