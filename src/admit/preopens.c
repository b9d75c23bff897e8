/* The folders that a WebAssembly unit is handed. They grant nothing: the jail holds the grants. */
#include "admit/module.h"
#include "admit/reach.h"
#include "base/append.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/wasm/protocol.h"

/* The folder through which a guest reaches a granted path. */
static const char *folder_of(jb_arena *arena, const char *path)
{
    for (struct stat info; path[1] && (stat(path, &info) < 0 || !S_ISDIR(info.st_mode));)
        path = jb_path_parent(arena, path);
    return path;
}

static void add(jb_arena *arena, jb_preopens *all, const char *name, const char *path)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].name, name) == 0)
            return;
    JB_APPEND(arena, all->items, all->count, (jb_preopen){ name, path });
}

static jb_strings granted_folders(jb_arena *arena, const jb_admitted *admitted)
{
    jb_strings folders = { 0 };
    for (size_t i = 0; i < admitted->storage.count; i++) {
        const jb_storage_rule *rule = &admitted->storage.rules[i];
        if (strcmp(rule->path, admitted->image) != 0)
            jb_strings_add(arena, &folders, folder_of(arena, rule->path));
    }
    for (size_t i = 0; i < admitted->unit.mounts.count; i++)
        jb_strings_add(arena, &folders, admitted->unit.mounts.items[i].at);
    if (admitted->given.workspace)
        jb_strings_add(arena, &folders, admitted->unit.cwd);
    jb_strings_make_set(&folders);
    return folders;
}

/* As a C library compares it: with no "./" before it and no slash after. */
static const char *trimmed(jb_arena *arena, const char *name, size_t len)
{
    for (; len > 2 && jb_starts_with(name, "./"); len -= 2)
        name += 2;
    while (len > 1 && name[len - 1] == '/')
        len--;
    return jb_arena_text(arena, jb_bytes_of(name, len));
}

/* A guest picks a preopen by comparing text, so a grant that was spelt with ".." or through a link
 * needs one under that spelling. A link to a file has the folder that holds it, from which the
 * engine follows it. Returns whether the spelling is such a one, and relative. */
static bool add_spelling(jb_arena *arena, const jb_admitted *admitted, const jb_strings *folders,
                         const char *spelt, jb_preopens *others)
{
    jb_links links = { 0 };
    jb_resolved found;
    jb_error ignored;
    const char *cwd = admitted->unit.cwd;
    if (jb_resolve(arena, cwd, spelt, &links, &found, &ignored) != JB_OK ||
        !(links.count || strstr(jb_arena_format(arena, "/%s/", spelt), "/../")) ||
        !jb_strings_has(folders, folder_of(arena, found.path)))
        return false;
    const char *name = trimmed(arena, spelt, strlen(spelt));
    if (!S_ISDIR(found.type)) {
        for (size_t i = 0; i < links.count; i++) {
            const char *holder = jb_path_parent(arena, links.items[i].path);
            if (holder[1] && !jb_reach_is_kernel(holder))
                add(arena, others, holder, holder);
        }
        const char *slash = strrchr(name, '/');
        name = trimmed(arena, name, slash ? (size_t)(slash - name) : 0);
    }
    if (*name && jb_resolve(arena, cwd, name, NULL, &found, &ignored) == JB_OK && found.path[1] &&
        !jb_reach_is_kernel(found.path))
        add(arena, others, name, found.path);
    return spelt[0] != '/';
}

jb_status jb_module_preopens(jb_arena *arena, const jb_request *request,
                             const jb_admitted *admitted, jb_preopens *out, jb_error *err)
{
    jb_strings folders = granted_folders(arena, admitted);
    const char *cwd = admitted->unit.cwd;
    /* Relative paths must work from a granted folder, and to one that is beneath or so spelt. */
    bool near = request->explain;
    for (size_t i = 0; i < folders.count; i++)
        near |= jb_path_within(cwd, folders.items[i]) ||
                (cwd[1] && jb_path_within(folders.items[i], cwd));
    jb_preopens others = { 0 };
    for (size_t i = 0; i < request->spelt.count && others.count <= JB_WASM_MAX_PREOPENS; i++)
        near |= add_spelling(arena, admitted, &folders, request->spelt.items[i], &others) && cwd[1];
    if (folders.count + others.count > JB_WASM_MAX_PREOPENS)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "the grants lie in more than %d folders, and a WebAssembly unit has a "
                       "descriptor for each: grant a folder above them",
                       JB_WASM_MAX_PREOPENS);
    jb_preopens all = { 0 };
    /* Go takes the first one's name for its working directory. */
    if (near) {
        add(arena, &all, cwd, cwd);
        add(arena, &all, ".", cwd);
    }
    for (size_t i = 0; i < folders.count; i++)
        add(arena, &all, folders.items[i], folders.items[i]);
    for (size_t i = 0; i < others.count; i++)
        add(arena, &all, others.items[i].name, others.items[i].path);
    if (admitted->roots.made) {
        const char *roots = jb_path_parent(arena, JB_ROOTS_BUNDLE);
        add(arena, &all, roots, roots);
    }
    *out = all;
    return jb_arena_check(arena, err);
}
