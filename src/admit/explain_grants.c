/* Writes the grants file that --save-grants asks for. */
#include "admit/explain.h"
#include "admit/reach.h"
#include "admit/system.h"
#include "base/path.h"
#include "base/text.h"
#include "core/endpoint.h"
#include "core/glob.h"

static jb_strings copy_without(jb_arena *arena, const jb_strings *list, const jb_strings *implied)
{
    jb_strings copy = { 0 };
    for (size_t i = 0; i < list->count; i++)
        if (!implied || !jb_strings_has(implied, list->items[i]))
            jb_strings_add(arena, &copy, list->items[i]);
    return copy;
}

/* A name that is not UTF-8 cannot be written in a grant. */
static void add_path(jb_arena *arena, jb_grants *grants, const char *path, bool tree,
                     unsigned modes)
{
    const char *glob = jb_glob_join(arena, path, tree ? "**" : "");
    jb_error ignored;
    if (jb_glob_check(glob, &ignored) != JB_OK)
        return;
    if (modes & JB_READ)
        jb_strings_add(arena, &grants->storage.read, glob);
    if (modes & JB_WRITE)
        jb_strings_add(arena, &grants->storage.write, glob);
    if (modes & JB_DELETE)
        jb_strings_add(arena, &grants->storage.delete, glob);
}

/* A file shows a link by naming a granted path through it. */
static void add_link(jb_arena *arena, const jb_admitted *admitted, const jb_storage *storage,
                     const char *link, jb_grants *grants)
{
    jb_resolved target;
    jb_error ignored;
    if (jb_resolve(arena, "/", link, NULL, &target, &ignored) != JB_OK ||
        jb_reach_hidden(admitted, target.path))
        return;
    unsigned modes = jb_storage_modes(storage, target.path);
    const char *rest = "";
    for (size_t i = 0; !modes && i < storage->count; i++)
        if ((rest = jb_path_below(storage->rules[i].path, target.path)))
            modes = jb_storage_modes(storage, storage->rules[i].path);
    if (modes)
        add_path(arena, grants, *rest ? jb_path_join(arena, link, rest) : link, false,
                 modes & -modes);
}

static bool has_link(const jb_links *links, const char *path)
{
    for (size_t i = 0; i < links->count; i++)
        if (strcmp(links->items[i].path, path) == 0)
            return true;
    return false;
}

static jb_status add_storage(jb_arena *arena, const jb_admitted *admitted,
                             const jb_request *implied, const jb_needs *needs, jb_grants *grants,
                             jb_error *err)
{
    jb_links links = { 0 };
    for (size_t i = 0; i < admitted->links.count; i++)
        jb_links_add(arena, &links, admitted->links.items[i]);
    for (size_t n = 0; n < needs->count; n++) {
        const jb_need *need = &needs->items[n];
        add_path(arena, grants, need->path, need->tree, need->modes);
        for (size_t i = 0; i < need->links.count; i++)
            jb_links_add(arena, &links, need->links.items[i]);
    }
    jb_storage storage;
    JB_TRY(jb_storage_compile(arena, grants, &storage, err));
    for (size_t i = 0; i < links.count; i++)
        if (!has_link(&implied->links, links.items[i].path))
            add_link(arena, admitted, &storage, links.items[i].path, grants);
    grants->storage.read =
        copy_without(arena, &grants->storage.read, &implied->grants.storage.read);
    return JB_OK;
}

/* One id puts every name out of force, so then all are given by id. */
static void add_programs(jb_arena *arena, const jb_admitted *admitted, const jb_denials *denials,
                         jb_grants *grants)
{
    jb_strings names = copy_without(arena, &grants->process.programs, NULL);
    jb_strings ids = copy_without(arena, &grants->process.allow_hashes, NULL);
    bool any = false;
    bool by_id = ids.count > 0;
    for (const jb_denial *denial = denials->items; denial < denials->items + denials->count;
         denial++) {
        if (!denial->id || !jb_starts_with(denial->allow_with, "--allow-exec"))
            continue;
        any = true;
        by_id |= strchr(denial->value, '/') || jb_starts_with(denial->value, "b3:");
        jb_strings_add(arena, &names, denial->value);
        jb_strings_add(arena, &ids, denial->id);
    }
    for (size_t i = 0; i < admitted->execs.named.count; i++)
        jb_strings_add(arena, &ids, admitted->execs.named.items[i]);
    if (!any)
        return;
    grants->process.exec = true;
    grants->process.programs = by_id ? (jb_strings){ 0 } : names;
    grants->process.allow_hashes = by_id ? ids : (jb_strings){ 0 };
}

/* The canonical form has only the ids of credentials. */
static void write_out_credentials(jb_arena *arena, const jb_credentials *credentials, jb_json *file)
{
    jb_json *network = jb_json_alias(arena, jb_json_get(file, "network"));
    jb_json *list = jb_json_put(network, "credentials", jb_json_array(arena));
    for (size_t i = 0; i < credentials->ids.count; i++) {
        const jb_credential *credential = &credentials->items[i];
        jb_json *item = jb_json_append(list, jb_json_object(arena));
        jb_json_put(item, "endpoint", jb_json_text(arena, credential->endpoint));
        jb_json_put(item, "secret_ref", jb_json_text(arena, credential->secret_ref));
        jb_json *inject = jb_json_put(item, "inject", jb_json_object(arena));
        jb_json_put(inject, "header", jb_json_text(arena, credential->header));
        jb_json_put(inject, "prefix", jb_json_text(arena, credential->prefix));
    }
    jb_json_put(file, "network", network);
}

jb_status jb_explain_grants(jb_arena *arena, const jb_admitted *admitted, bool extends,
                            const jb_needs *needs, const jb_denials *denials, jb_bytes *out,
                            jb_error *err)
{
    jb_grants grants = admitted->grants;
    jb_strings *changed[] = { &grants.storage.read, &grants.storage.write, &grants.storage.delete,
                              &grants.network.outbound, &grants.browser.origins };
    for (size_t i = 0; i < JB_COUNT(changed); i++)
        *changed[i] = copy_without(arena, changed[i], NULL);
    jb_request implied = { .tree = admitted->tree };
    if (extends)
        JB_TRY(jb_system_defaults(arena, &implied, err));
    else if (!admitted->tree)
        jb_system_links(arena, &admitted->storage, &implied.links);
    JB_TRY(add_storage(arena, admitted, &implied, needs, &grants, err));
    add_programs(arena, admitted, denials, &grants);
    for (size_t i = 0; i < denials->count; i++) {
        const char *endpoint = NULL;
        if (jb_starts_with(denials->items[i].allow_with, "--net ") &&
            jb_endpoint_canonical(arena, denials->items[i].value, &endpoint, err) == JB_OK)
            jb_strings_add(arena, &grants.network.outbound, endpoint);
        if (jb_starts_with(denials->items[i].allow_with, "--browser ") &&
            jb_origin_canonical(arena, denials->items[i].value, &endpoint, err) == JB_OK)
            jb_strings_add(arena, &grants.browser.origins, endpoint);
    }
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_grants_settle(&grants, err));
    jb_json *file = jb_grants_json(arena, &grants);
    if (extends)
        jb_json_put(file, "extends", jb_json_text(arena, "default"));
    if (file && grants.network.credentials.ids.count)
        write_out_credentials(arena, &grants.network.credentials, file);
    JB_TRY(jb_arena_check(arena, err));
    jb_buffer text = jb_buffer_in(arena);
    jb_buffer_add_text(&text,
                       "// The unit chose what was added here. Read it before you use it.\n");
    JB_TRY(jb_json_pretty(&text, file, err));
    return jb_buffer_finish(&text, out, err);
}
