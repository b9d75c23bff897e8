#include "admit/sight.h"

#include "admit/reach.h"
#include "base/path.h"
#include "jail/scratch.h"

/* A path is resolved on the host, so one in the system may stand for another in the image. */
static bool means_image(jb_arena *arena, const jb_admitted *admitted, const char *path)
{
    if (jb_storage_nearest(&admitted->storage, path, false))
        return false;
    for (const char *above = path; above[0] && above[1]; above = jb_path_parent(arena, above))
        if (jb_image_tree_type(admitted->tree, above) == S_IFLNK)
            return true;
    return jb_sight_clashes(admitted, path);
}

jb_status jb_sight_check(jb_arena *arena, const jb_admitted *admitted, jb_error *err)
{
    const jb_grants *grants = &admitted->grants;
    if (!admitted->tree)
        return JB_OK;
    if (admitted->tier == JB_S0)
        return jb_fail(err, JB_E_DENIED,
                       "tier S0 has no file tree of its own for --environment: use --tier S1");
    if (admitted->tier > JB_S5)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a confidential guest cannot check the image that the host serves it, so it "
                       "vouches for no --environment: drop that, or use --tier S5");
    if (admitted->module)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a WebAssembly module does not run in an image: drop --environment");
    if ((grants->compute.devices & ~(1U << JB_CPU)) && !grants->host.inference)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "an accelerator needs the host's drivers, which an image takes the place "
                       "of: drop --device or --environment");
    for (size_t i = 0; i < admitted->storage.carve_count; i++) {
        const jb_storage_rule *carve = &admitted->storage.carves[i];
        if ((carve->modes & JB_READ) && means_image(arena, admitted, carve->path))
            return jb_fail(err, JB_E_UNSUPPORTED,
                           "a carve-out names the host's files, so it would keep nothing back of "
                           "the image's %.300s: narrow it to a granted folder, or use --deny-exec",
                           carve->path);
    }
    return JB_OK;
}

/* Whether the jail has something of its own there, as jail/places_image.c decides. */
static bool is_taken(const jb_admitted *admitted, const char *path)
{
    const jb_unit *unit = &admitted->unit;
    for (size_t i = 0; i < unit->mounts.count; i++)
        if (jb_path_within(path, unit->mounts.items[i].at))
            return true;
    return jb_path_within(path, jb_scratch_home(&admitted->storage, unit->cwd)) ||
           (admitted->given.workspace && jb_path_within(path, unit->cwd));
}

bool jb_sight_is_image(const jb_admitted *admitted, const char *path)
{
    return jb_image_tree_type(admitted->tree, path) && !is_taken(admitted, path);
}

bool jb_sight_clashes(const jb_admitted *admitted, const char *path)
{
    static const char *const system[] = { "/bin",   "/etc",    "/lib",  "/lib32",
                                          "/lib64", "/libx32", "/sbin", "/usr" };
    for (size_t i = 0; admitted->tree && i < JB_COUNT(system); i++)
        if (jb_path_within(path, system[i]) &&
            !(jb_path_within(admitted->cwd, system[i]) && jb_path_within(path, admitted->cwd)))
            return true;
    return jb_image_tree_fills(admitted->tree, path);
}

const char *jb_sight_source(jb_arena *arena, const jb_admitted *admitted, const char *path)
{
    return jb_sight_is_image(admitted, path)
               ? jb_arena_format(arena, "%s%s", admitted->tree->tree, path)
               : path;
}

/* Whether a grant, a link or the working directory is at, above or beneath `path`. */
static bool shows_host(const jb_admitted *admitted, const char *path)
{
    if (jb_reach_rule_within(&admitted->storage, path))
        return true;
    for (size_t i = 0; i < admitted->links.count; i++)
        if (jb_path_within(admitted->links.items[i].path, path))
            return true;
    return jb_path_within(admitted->cwd, path) || jb_reach_is_shown(admitted, path);
}

static const char *look(jb_arena *arena, const void *context, const char *path)
{
    const jb_admitted *admitted = context;
    if (jb_sight_is_image(admitted, path))
        return jb_sight_source(arena, admitted, path);
    const char *outside = jb_unit_host_path(arena, &admitted->unit.mounts, path);
    return shows_host(admitted, outside) ? outside : NULL;
}

const char *jb_sight_find_file(jb_arena *arena, const jb_admitted *admitted, const char *name)
{
    jb_resolved found;
    jb_error ignored;
    if (jb_resolve_in(arena, (jb_lookout){ look, admitted }, admitted->unit.cwd, name, NULL, &found,
                      &ignored) != JB_OK ||
        !S_ISREG(found.type))
        return NULL;
    if (jb_sight_is_image(admitted, found.path))
        return found.path;
    const char *outside = jb_unit_host_path(arena, &admitted->unit.mounts, found.path);
    return jb_reach_readable(admitted, outside) ? outside : NULL;
}
