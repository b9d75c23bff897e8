#include "supervisor/key_paths.h"

#include <sys/stat.h>

#include "base/path.h"

jb_status jb_key_paths_hide(jb_arena *arena, jb_store *store, jb_strings *hidden, jb_links *links,
                            jb_strings *nodes, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *found = NULL;
    jb_strings paths = { 0 };
    /* A folder that cannot be opened has no key that signs. */
    if (!store && jb_store_find(arena, &found, err) != JB_OK)
        return JB_OK;
    store = store ? store : found;
    JB_TRY(jb_custody_survey(arena, jb_store_folder(store), jb_store_custody(store), &paths, err));
    for (size_t i = 0; i < paths.count; i++) {
        jb_resolved path;
        JB_TRY_IN(jb_resolve(arena, "/", paths.items[i], links, &path, err), err,
                  "the key's path %.300s", paths.items[i]);
        if (path.type == S_IFCHR)
            jb_strings_add_once(arena, nodes, path.path);
        if (!jb_path_within(path.path, "/dev") || jb_path_within(path.path, "/dev/shm"))
            jb_strings_add_once(arena, hidden, path.path);
    }
    return jb_arena_check(arena, err);
}

jb_status jb_key_paths_check_devices(const jb_strings *nodes, const jb_device_access *devices,
                                     jb_error *err)
{
    for (size_t n = 0; n < nodes->count; n++)
        for (size_t d = 0; d < devices->count; d++) {
            struct stat key;
            struct stat given;
            if (devices->items[d].kind != JB_DEVICE_NODE)
                continue;
            bool found =
                stat(nodes->items[n], &key) == 0 && stat(devices->items[d].path, &given) == 0;
            if (!found && !jb_errno_is_absence(errno))
                return jb_fail_errno(err, "cannot tell %.300s from the key's device",
                                     devices->items[d].path);
            if (found && key.st_rdev == given.st_rdev)
                return jb_fail(err, JB_E_DENIED,
                               "the device %.300s leads to the signing key (§7.4), so no unit may "
                               "have it",
                               devices->items[d].path);
        }
    return JB_OK;
}
