/* joulebox manifest */
#include <fcntl.h>

#include "base/number.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/trust.h"
#include "cli/usage.h"
#include "core/signed.h"
#include "host/file.h"
#include "host/manifest_file.h"
#include "store/store.h"

enum { JSON, CHECK };

static const jb_option options[] = {
    [JSON] = { "--json", NULL, "Print {\"id\", \"pinned\", \"manifest\"}, the last signed" },
    [CHECK] = { "--check", "SIGNED", "Fail unless a trusted key signed this same manifest there" },
};

static const jb_syntax syntax = {
    .usage = "manifest FILE [OPTIONS]",
    .about = "Reads a devcontainer.json, or finds it in a folder, and prints the id of the\n"
             "environment that it declares. Nothing is fetched or run. Fields that run commands\n"
             "or widen the sandbox, and unknown ones, are refused.",
    .example = "  joulebox manifest .devcontainer/devcontainer.json\n"
               "  joulebox manifest . --json > manifest.json\n"
               "  joulebox manifest . --check manifest.json",
    .options = options,
    .option_count = JB_COUNT(options),
};

static jb_status check(jb_arena *arena, const char *path, const jb_manifest *manifest,
                       jb_error *err)
{
    jb_bytes bytes = { 0 };
    jb_json *document = NULL;
    jb_trust trust;
    jb_signed opened;
    JB_TRY(jb_file_read(arena, AT_FDCWD, path, 16 * JB_MIB, &bytes, err));
    JB_TRY(jb_json_parse_written(arena, bytes, &document, err));
    JB_TRY(jb_trust_load(arena, &trust, err));
    const jb_json *wrapped = jb_json_get(document, "manifest");
    if (jb_signed_open(arena, wrapped ? wrapped : document, trust.keys.items, trust.keys.count,
                       &opened, err) != JB_OK)
        return err->status;
    const jb_json *profile = jb_json_get(opened.core, "profile");
    if (!profile || profile->kind != JB_JSON_TEXT ||
        !jb_bytes_are(profile->text, JB_MANIFEST_PROFILE))
        return jb_fail(err, JB_E_MALFORMED, "not a manifest of profile " JB_MANIFEST_PROFILE);
    if (!jb_id_equal(opened.id, manifest->id))
        return jb_fail(err, JB_E_DENIED, "the environment has drifted: %s was signed, and it is %s",
                       jb_id_format(opened.id).text, jb_id_format(manifest->id).text);
    return JB_OK;
}

static jb_status print_signed(jb_arena *arena, const jb_manifest *manifest, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    const jb_signer *signer = NULL;
    jb_json *sealed = NULL;
    jb_public_key key;
    jb_id id;
    JB_TRY(jb_store_open(arena, &store, err));
    JB_TRY(jb_store_key(store, true, &key, err));
    JB_TRY(jb_store_signer(store, &signer, err));
    JB_TRY(jb_signed_seal(arena, manifest->core, signer, &sealed, &id, err));
    jb_json *document = jb_json_object(arena);
    jb_json_put(document, "id", jb_id_json(arena, id));
    jb_json_put(document, "pinned", jb_json_bool(arena, manifest->pinned));
    jb_json_put(document, "manifest", sealed);
    return jb_print_json(arena, document, err);
}

static void print_keys(const char *label, const jb_json *object)
{
    for (const jb_json *member = object ? object->first : NULL; member; member = member->next)
        jb_print("%-10s%s", label, (const char *)member->key.data);
}

static void print_summary(const jb_manifest *manifest)
{
    jb_print("id        %s", jb_id_format(manifest->id).text);
    jb_print("image     %s", manifest->image);
    print_keys("feature", manifest->features);
    print_keys("variable", manifest->container_env);
    print_keys("variable", manifest->remote_env);
    print_keys("mount", manifest->mounts);
    if (manifest->pinned)
        jb_print("pinned    yes");
    for (size_t i = 0; i < manifest->unpinned.count; i++)
        jb_print("pinned    no: %s has no @sha256: digest", manifest->unpinned.items[i]);
    for (size_t i = 0; i < manifest->left_out.count; i++)
        jb_print("left out  %s", manifest->left_out.items[i]);
}

static jb_status show(jb_arena *arena, const jb_args *args, jb_error *err)
{
    jb_manifest manifest;
    JB_TRY(jb_manifest_load(arena, args->words.items[0], &manifest, NULL, err));
    for (size_t i = 0; i < args->count; i++)
        if (args->given[i].option == CHECK)
            JB_TRY_IN(check(arena, args->given[i].value, &manifest, err), err, "%.200s",
                      args->given[i].value);
    if (jb_usage_has(args, JSON))
        return print_signed(arena, &manifest, err);
    print_summary(&manifest);
    return JB_OK;
}

int jb_command_manifest(jb_arena *arena, char *const *argv)
{
    return jb_usage_run(arena, &syntax, argv, show);
}
