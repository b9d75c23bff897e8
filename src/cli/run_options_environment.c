/* --environment (§14). A declaration grants nothing: what it asks of the host, the options must. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admit/sight.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/quantity.h"
#include "cli/run_option.h"
#include "codec/json_peek.h"
#include "core/manifest_apply.h"
#include "flow/image.h"
#include "host/manifest_file.h"
#include "store/images.h"

struct jb_declared {
    jb_manifest manifest;
    const char *file;   /* as it was named */
    const char *folder; /* that it is in, resolved */
    size_t own_mounts;  /* how many of the mounts the options gave */
    jb_image_tree tree;
    const jb_json *config; /* NULL until the image is at hand */
};

jb_status jb_option_environment(jb_run_reading *r)
{
    if (r->declared)
        return jb_fail(r->err, JB_E_MALFORMED, "a run has one environment: drop the other");
    jb_declared *declared = r->declared = jb_arena_array(r->arena, 1, sizeof *declared);
    const char *path = NULL;
    jb_resolved folder;
    JB_TRY(jb_arena_check(r->arena, r->err));
    JB_TRY(jb_option_expand(r, r->value, &path));
    JB_TRY(jb_manifest_load(r->arena, path, &declared->manifest, &declared->file, r->err));
    path = declared->file;
    path = jb_arena_text(
        r->arena,
        jb_bytes_of(path, strrchr(path, '/') ? (size_t)(strrchr(path, '/') - path) + 1 : 0));
    JB_TRY(jb_resolve(r->arena, r->here, path, NULL, &folder, r->err));
    declared->folder = folder.path;
    declared->tree.file = jb_path_join(r->arena, folder.path, declared->file + strlen(path));
    declared->tree.manifest_id = declared->manifest.id;
    r->options->request.tree = &declared->tree;
    return JB_OK;
}

jb_status jb_option_pull(jb_run_reading *r)
{
    return r->declared ? JB_OK : jb_fail(r->err, JB_E_MALFORMED, "it needs --environment");
}

static jb_status get_image(const jb_run_reading *r)
{
    jb_declared *declared = r->declared;
    const char *bound = getenv("JOULEBOX_IMAGE_CACHE");
    jb_image_wish wish = {
        .reference = declared->manifest.image,
        .digest = declared->tree.digest,
        .folder = declared->folder,
        .pull = r->applied[JB_OPT_PULL],
        .cache_bytes = JB_IMAGES_DEFAULT_BYTES,
        .tell = !r->options->quiet && isatty(STDERR_FILENO) ? jb_say : NULL,
    };
    jb_image_found found;
    if (declared->config)
        return JB_OK;
    if (bound && *bound)
        JB_TRY_IN(jb_quantity_parse(JB_SIZE_BYTES, bound, &wish.cache_bytes, r->err), r->err,
                  "JOULEBOX_IMAGE_CACHE");
    JB_TRY_IN(jb_image_get(r->arena, &wish, &found, r->err), r->err, "the image %.200s",
              wish.reference);
    declared->config = found.config;
    declared->tree.tree = found.tree;
    declared->tree.digest = found.digest;
    declared->tree.platform = found.platform;
    return JB_OK;
}

jb_status jb_option_find_in_image(const jb_run_reading *r, const char **out)
{
    const jb_request *request = &r->options->request;
    jb_admitted view = { .tree = request->tree,
                         .cwd = r->here,
                         .unit = { .cwd = r->here, .mounts = request->mounts } };
    JB_TRY(get_image(r));
    JB_TRY(jb_storage_compile(r->arena, r->grants, &view.storage, r->err));
    const char *found = jb_sight_find_file(r->arena, &view, r->value);
    if (!found && jb_sight_clashes(&view, r->value))
        return jb_fail(r->err, JB_E_MALFORMED, "the image has no such file");
    *out = found ? jb_sight_source(r->arena, &view, found) : r->value;
    return JB_OK;
}

/* The folder that has .devcontainer, which may hold a folder for each configuration. */
static const char *workspace_of(jb_arena *arena, const char *folder)
{
    const char *above = jb_path_parent(arena, folder);
    if (strcmp(jb_path_name(folder), ".devcontainer") == 0)
        return above;
    return strcmp(jb_path_name(above), ".devcontainer") == 0 ? jb_path_parent(arena, above)
                                                             : folder;
}

static jb_manifest_scope scope_of(const jb_run_reading *r)
{
    const jb_request *request = &r->options->request;
    jb_manifest_scope scope = { .workspace = workspace_of(r->arena, r->declared->folder),
                                .stated = request->env };
    for (size_t i = 0; i < request->passed.count; i++) {
        const char *name = request->passed.items[i];
        const char *value = getenv(name);
        jb_strings_add(r->arena, value ? &scope.inherited : &scope.unset,
                       value ? jb_arena_format(r->arena, "%s=%s", name, value) : name);
    }
    return scope;
}

static const char *mounted_at(const jb_run_reading *r, const char *at)
{
    const jb_unit_mounts *mounts = &r->options->request.mounts;
    for (size_t i = 0; i < r->declared->own_mounts; i++)
        if (strcmp(mounts->items[i].at, at) == 0)
            return mounts->items[i].folder;
    return NULL;
}

static jb_status add_bind(jb_run_reading *r, const jb_manifest_scope *scope, const jb_json *mount,
                          const char *at, const char **folder)
{
    const char *type = jb_json_peek_text(mount, "type");
    const char *written = jb_json_peek_text(mount, "source");
    const char *source = NULL;
    jb_resolved found;
    if (at[0] != '/' || strchr(at, ':'))
        return jb_fail(r->err, JB_E_MALFORMED, "a target is an absolute path without a colon");
    if (strcmp(type, "bind") != 0)
        return jb_fail(r->err, JB_E_DENIED,
                       "choose a folder for this %s mount: add --rw DIR --mount DIR:%.300s", type,
                       at);
    JB_TRY(jb_manifest_expand(r->arena, &r->declared->manifest, scope, written, false, &source,
                              r->err));
    /* The file may have put a passed secret in the path, so only what was written is repeated. */
    if (jb_resolve(r->arena, scope->workspace, source, NULL, &found, r->err) != JB_OK ||
        !S_ISDIR(found.type))
        return jb_fail(r->err, JB_E_DENIED,
                       "%.300s is not a folder, and only folders are mounted: make it, or remove "
                       "the mount and grant a file at its own path",
                       written);
    *folder = found.path;
    r->value = jb_arena_format(r->arena, "%s:%s", found.path, at);
    return jb_option_mount(r);
}

static jb_status add_mount(jb_run_reading *r, const jb_manifest_scope *scope,
                           const jb_storage *storage, const jb_json *mount)
{
    const char *at = NULL;
    JB_TRY(jb_manifest_expand(r->arena, &r->declared->manifest, scope,
                              (const char *)mount->key.data, true, &at, r->err));
    if (at[0] && at[1] && jb_ends_with(at, "/"))
        at = jb_arena_text(r->arena, jb_bytes_of(at, strlen(at) - 1));
    bool read_only = jb_json_get(mount, "read_only");
    if (strcmp(jb_json_peek_text(mount, "type"), "tmpfs") == 0 &&
        jb_text_lists(jb_str("/tmp /dev/shm"), ' ', at))
        return read_only ? jb_fail(r->err, JB_E_DENIED, "a unit's is writable: remove readonly")
                         : JB_OK;
    const char *folder = mounted_at(r, at);
    if (!folder)
        JB_TRY(add_bind(r, scope, mount, at, &folder));
    const char *word = jb_text_shell_word(r->arena, folder);
    unsigned modes = jb_storage_modes(storage, folder) | jb_storage_modes_sifted(storage, folder);
    for (size_t i = 0; modes && i < storage->count; i++)
        if (jb_path_within(storage->rules[i].path, folder))
            modes |= jb_storage_modes(storage, storage->rules[i].path) |
                     jb_storage_modes_sifted(storage, storage->rules[i].path);
    if (!modes)
        return jb_fail(r->err, JB_E_DENIED, "%.300s is not granted: add %s %.300s", folder,
                       read_only ? "--read" : "--rw", word);
    if (read_only && (modes & ~(unsigned)JB_READ))
        return jb_fail(r->err, JB_E_DENIED,
                       "it is declared read-only, and a mount has the modes of its grants: add "
                       "--deny-write %.300s",
                       word);
    return JB_OK;
}

static void add_notes(jb_arena *arena, jb_declared *declared)
{
    const jb_json *features = declared->manifest.features;
    for (const jb_json *each = features ? features->first : NULL; each; each = each->next)
        if (each->first)
            jb_strings_add_once(arena, &declared->tree.notes,
                                "an image does not record its features' options, so they are not "
                                "checked");
}

/* The image comes last, so that nobody waits for it only to be refused a grant. */
static jb_status complete(jb_run_reading *r)
{
    jb_declared *declared = r->declared;
    const jb_manifest *manifest = &declared->manifest;
    jb_image_tree *tree = &declared->tree;
    jb_manifest_scope scope = scope_of(r);
    jb_storage storage;
    declared->own_mounts = r->options->request.mounts.count;
    JB_TRY(jb_storage_compile(r->arena, r->grants, &storage, r->err));
    for (const jb_json *each = manifest->mounts ? manifest->mounts->first : NULL; each;
         each = each->next)
        JB_TRY_IN(add_mount(r, &scope, &storage, each), r->err, "the mount at %.200s",
                  (const char *)each->key.data);
    JB_TRY(
        jb_manifest_variables(r->arena, manifest, &scope, NULL, &tree->set, &tree->passed, r->err));
    JB_TRY(get_image(r));
    JB_TRY(jb_manifest_check_features(r->arena, manifest, declared->config, r->err));
    add_notes(r->arena, declared);
    return jb_manifest_variables(r->arena, manifest, &scope, declared->config, &tree->set,
                                 &tree->passed, r->err);
}

jb_status jb_option_environment_complete(jb_run_reading *r)
{
    if (r->declared)
        JB_TRY_IN(complete(r), r->err, "%.100s", r->declared->file);
    return JB_OK;
}

jb_status jb_run_options_reenter(jb_arena *arena, const char *file, const char *digest,
                                 jb_request *request, jb_error *err)
{
    jb_run_options options = { .request = *request };
    jb_run_reading r = { .arena = arena,
                         .options = &options,
                         .grants = &options.request.grants,
                         .here = request->cwd,
                         .value = file,
                         .err = err };
    JB_TRY(jb_option_environment(&r));
    r.declared->tree.digest = digest;
    JB_TRY(jb_option_environment_complete(&r));
    *request = options.request;
    return JB_OK;
}
