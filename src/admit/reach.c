#include "admit/reach.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "jail/scratch.h"

bool jb_reach_hidden(const jb_admitted *admitted, const char *path)
{
    for (size_t i = 0; i < admitted->hidden.count; i++)
        if (jb_path_within(path, admitted->hidden.items[i]))
            return true;
    return false;
}

const char *jb_reach_hidden_within(const jb_admitted *admitted, const char *folder)
{
    for (size_t i = 0; i < admitted->hidden.count; i++)
        if (jb_path_within(admitted->hidden.items[i], folder))
            return admitted->hidden.items[i];
    return NULL;
}

bool jb_reach_rule_within(const jb_storage *storage, const char *folder)
{
    for (size_t i = 0; i < storage->count; i++)
        if (jb_path_within(storage->rules[i].path, folder))
            return true;
    return false;
}

static bool is_masked(const jb_admitted *admitted, const char *path)
{
    bool covered = admitted->tier == JB_S0 ? jb_reach_is_kernel(path)
                                           : jb_scratch_covers(&admitted->storage, path);
    return covered || jb_reach_hidden(admitted, path);
}

bool jb_reach_readable(const jb_admitted *admitted, const char *path)
{
    return (jb_storage_modes(&admitted->storage, path) & JB_READ) && !is_masked(admitted, path);
}

bool jb_reach_readable_throughout(const jb_admitted *admitted, const char *folder)
{
    return (jb_storage_modes_throughout(&admitted->storage, folder) & JB_READ) &&
           !is_masked(admitted, folder);
}

bool jb_reach_readable_within(const jb_admitted *admitted, const char *folder)
{
    return jb_reach_readable_throughout(admitted, folder) ||
           (jb_reach_is_shown(admitted, folder) &&
            (jb_storage_modes_sifted(&admitted->storage, folder) & JB_READ));
}

bool jb_reach_may_tell(jb_arena *arena, const jb_admitted *admitted, const char *path)
{
    jb_storage most;
    jb_error ignored;
    return !admitted->ceiling || jb_reach_readable(admitted, path) ||
           (!jb_reach_hidden(admitted, path) && !jb_reach_is_kernel(path) &&
            jb_storage_compile(arena, admitted->ceiling, &most, &ignored) == JB_OK &&
            (jb_storage_modes(&most, path) & JB_READ));
}

static bool turns_back(const char *path)
{
    bool descended = false;
    for (jb_bytes rest = jb_str(path), name; jb_text_split(&rest, '/', &name);) {
        if (!jb_bytes_are(name, ".."))
            descended |= name.len && !jb_bytes_are(name, ".");
        else if (descended)
            return true;
    }
    return false;
}

jb_status jb_reach_check_detour(jb_arena *arena, const jb_admitted *admitted, const char *path,
                                const jb_links *links, jb_error *err)
{
    if (!admitted->ceiling)
        return JB_OK;
    bool detour = turns_back(path);
    for (size_t i = 0; i < links->count && !detour; i++) {
        jb_link link = links->items[i];
        jb_storage most;
        if (!turns_back(link.target))
            continue;
        JB_TRY(jb_storage_compile(arena, admitted->ceiling, &most, err));
        detour =
            (jb_storage_modes(&most, link.path) | jb_storage_modes(&admitted->storage, link.path)) &
            JB_WRITE;
    }
    if (!detour)
        return JB_OK;
    return jb_fail(
        err, JB_E_NOT_RUNNABLE,
        "%.300s leads into a folder and out again by \"..\": name the path that it ends at", path);
}

bool jb_reach_is_shown(const jb_admitted *admitted, const char *path)
{
    const jb_storage_rule *rule = jb_storage_nearest(&admitted->storage, path, true);
    return rule && !jb_storage_carve_at(&admitted->storage, rule->path, JB_READ) &&
           !is_masked(admitted, path);
}

bool jb_reach_is_kernel(const char *path)
{
    return jb_path_within(path, "/proc") || jb_path_within(path, "/sys") ||
           (jb_path_within(path, "/dev") && !jb_path_within(path, "/dev/shm"));
}

static bool has_link(const jb_admitted *admitted, const char *path)
{
    for (size_t i = 0; i < admitted->links.count; i++)
        if (strcmp(admitted->links.items[i].path, path) == 0)
            return true;
    return jb_reach_is_shown(admitted, path);
}

bool jb_reach_has_links(const jb_admitted *admitted, const jb_links *links)
{
    for (size_t i = 0; i < links->count; i++)
        if (!has_link(admitted, links->items[i].path))
            return false;
    return true;
}

bool jb_reach_keep_links(jb_arena *arena, jb_admitted *admitted, const jb_links *links)
{
    bool all = true;
    for (size_t i = 0; i < links->count; i++) {
        jb_link link = links->items[i];
        if (jb_reach_is_kernel(link.path) || jb_reach_hidden(admitted, link.path))
            all = false;
        else if (!has_link(admitted, link.path))
            jb_links_add(arena, &admitted->links, link);
    }
    return all;
}

bool jb_reach_find(jb_arena *arena, const jb_admitted *admitted, const char *name, jb_links *links,
                   jb_resolved *out)
{
    jb_error ignored;
    return jb_resolve(arena, admitted->cwd, jb_unit_host_path(arena, &admitted->unit.mounts, name),
                      links, out, &ignored) == JB_OK &&
           out->type;
}

size_t jb_reach_names_in(const char *argument, const char *names[2])
{
    const char *equals = argument[0] == '-' ? strchr(argument, '=') : NULL;
    size_t count = 0;
    if (*argument)
        names[count++] = argument;
    if (equals && equals[1])
        names[count++] = equals + 1;
    return count;
}

const char *jb_reach_read_option(jb_arena *arena, const char *path)
{
    return jb_arena_format(arena, "--read %s", jb_text_shell_word(arena, path));
}

/* A folder that holds far more than a toolchain, credentials as a rule, and is never suggested. */
static bool is_too_wide(jb_arena *arena, const jb_admitted *admitted, const char *folder)
{
    const char *home = getenv("HOME");
    jb_resolved found;
    if (home && jb_reach_find(arena, admitted, home, NULL, &found) &&
        jb_path_within(found.path, folder))
        return true;
    return jb_text_lists(jb_str("/ /tmp /var /etc"), ' ', folder) ||
           jb_text_lists(jb_str(".local .cargo .docker .config"), ' ', jb_path_name(folder));
}

static const char *toolchain_root(jb_arena *arena, const jb_admitted *admitted, const char *program)
{
    const char *folder = jb_path_parent(arena, program);
    const char *above = jb_path_parent(arena, folder);
    if (jb_text_lists(jb_str("bin sbin shims .bin"), ' ', jb_path_name(folder)) &&
        !is_too_wide(arena, admitted, above))
        return above;
    return is_too_wide(arena, admitted, folder) ? program : folder;
}

static void add_option(jb_buffer *options, const char *option)
{
    if (options->len)
        jb_buffer_add_byte(options, ' ');
    jb_buffer_add_text(options, option);
}

/* The programs in ~/.cargo/bin only forward to ~/.rustup, which they look for under HOME. */
static void add_rustup(jb_arena *arena, const char *root, jb_buffer *options)
{
    if (!jb_ends_with(root, "/.cargo/bin"))
        return;
    const char *rustup =
        jb_path_join(arena, jb_path_parent(arena, jb_path_parent(arena, root)), ".rustup");
    if (access(rustup, F_OK) == 0)
        add_option(options, jb_arena_format(arena, "%s --env RUSTUP_HOME=%s",
                                            jb_reach_read_option(arena, rustup),
                                            jb_text_shell_word(arena, rustup)));
}

static bool is_missing(const jb_admitted *admitted, const char *root, const char *program)
{
    if (jb_reach_hidden(admitted, root))
        return false;
    return root == program ? !jb_reach_readable(admitted, root)
                           : !jb_reach_readable_throughout(admitted, root);
}

const char *jb_reach_toolchain_options(jb_arena *arena, const jb_admitted *admitted,
                                       const char *program)
{
    jb_resolved folder;
    jb_resolved target;
    if (!jb_reach_find(arena, admitted, jb_path_parent(arena, program), NULL, &folder) ||
        !jb_reach_find(arena, admitted, program, NULL, &target))
        return NULL;
    const char *named = jb_path_join(arena, folder.path, jb_path_name(program));
    const char *root = toolchain_root(arena, admitted, named);
    const char *target_root = toolchain_root(arena, admitted, target.path);
    jb_buffer options = jb_buffer_in(arena);
    if (is_missing(admitted, root, named)) {
        add_option(&options, jb_reach_read_option(arena, root));
        add_rustup(arena, root, &options);
    }
    if (!jb_path_within(target_root, root) && is_missing(admitted, target_root, target.path))
        add_option(&options, jb_reach_read_option(arena, target_root));
    return options.len ? jb_buffer_text(&options) : NULL;
}
