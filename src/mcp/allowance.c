#include "mcp/allowance.h"

#include <fcntl.h>

#include "admit/system.h"
#include "base/number.h"
#include "base/path.h"
#include "codec/json_shape.h"
#include "core/glob.h"
#include "core/origin.h"
#include "core/within.h"
#include "host/fd.h"
#include "host/file.h"
#include "mcp/remedy.h"

enum { ENTRIES_SHOWN = 40 };

jb_status jb_mcp_allowance_make(jb_arena *arena, const jb_request *server, jb_mcp_allowance *out,
                                jb_error *err)
{
    if (jb_grants_tier(&server->grants, NULL) < JB_S2)
        return jb_fail(
            err, JB_E_DENIED,
            "an agent's code is untrusted, so it runs at S2 or above (§11): drop --tier, "
            "or write \"isolation\": \"untrusted\" in the grants file");
    if (server->grants.display.vnc)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a call's VNC password would reach the agent, and not you: drop "
                       "display.vnc from the grants file");
    /* Else the tools would offer an origin that every visit is refused. */
    jb_origins origins;
    JB_TRY(jb_origins_of(arena, &server->grants.browser.origins, &origins, err));
    jb_request usual = { .tree = server->tree };
    JB_TRY(jb_system_defaults(arena, &usual, err));
    usual.grants.compute.wall_time_ms = 30000;
    usual.grants.compute.cpu_time_ms = 60000;
    usual.grants.compute.memory_bytes = JB_GIB;
    usual.grants.compute.energy_budget_uj = UINT64_C(10000000000);
    *out = (jb_mcp_allowance){ .server = *server, .usual = usual };
    /* The defaults give it to a module that uses it. */
    if (server->grants_program)
        out->server.grants.compute.devices |= 1U << JB_SIMD;
    return jb_arena_check(arena, err);
}

/* A copy of `object` in which `key` has `value`. */
static jb_json *with_member(jb_arena *arena, const jb_json *object, const char *key, jb_json *value)
{
    jb_json *copy = jb_json_object(arena);
    JB_JSON_EACH(member, object)
        jb_json_append(copy, jb_json_alias(arena, member));
    jb_json_put(copy, key, value);
    return copy;
}

/* Some models write null for each member that they do not use, and many end a folder with '/'. */
static jb_json *as_meant(jb_arena *arena, const jb_json *value, bool paths)
{
    if (paths && value->kind == JB_JSON_TEXT && value->text.len &&
        !memchr(value->text.data, 0, value->text.len) &&
        value->text.data[value->text.len - 1] == '/')
        return jb_json_text(arena, jb_arena_format(arena, "%s**", (const char *)value->text.data));
    jb_json *copy = jb_json_alias(arena, value);
    if (!copy || (value->kind != JB_JSON_OBJECT && value->kind != JB_JSON_ARRAY))
        return copy;
    copy->first = copy->last = NULL;
    JB_JSON_EACH(child, value) {
        if (child->kind == JB_JSON_NULL && value->kind == JB_JSON_OBJECT)
            continue;
        jb_json *item = as_meant(arena, child, paths || jb_bytes_are(child->key, "storage"));
        if (item)
            item->key = child->key;
        jb_json_append(copy, item);
    }
    return copy;
}

/* A grants file spells a credential out. A call may give just the secret's name. */
static const jb_json *take_names(jb_arena *arena, const jb_json *asked, jb_strings *names)
{
    const jb_json *network = jb_json_get(asked, "network");
    const jb_json *credentials = jb_json_get(network, "credentials");
    if (!credentials || credentials->kind != JB_JSON_ARRAY)
        return asked;
    jb_json *spelt = jb_json_array(arena);
    JB_JSON_EACH(item, credentials) {
        if (item->kind == JB_JSON_TEXT)
            jb_strings_add_once(arena, names, (const char *)item->text.data);
        else
            jb_json_append(spelt, jb_json_alias(arena, item));
        if (names->count > JB_GRANT_CREDENTIALS_MAX)
            break;
    }
    return with_member(arena, asked, "network", with_member(arena, network, "credentials", spelt));
}

/* A name that is not known is not repeated, since it may be a secret given by value. */
static jb_status add_credentials(jb_arena *arena, const jb_credentials *offered, const char *name,
                                 jb_grants *grants, jb_error *err)
{
    const char *endpoint = NULL;
    size_t before = grants->network.credentials.ids.count;
    for (const jb_credential *c = offered->items; c && c < offered->items + offered->ids.count;
         c++) {
        if (strcmp(c->secret_ref, name) != 0)
            continue;
        endpoint = c->endpoint;
        if (jb_grants_reach(grants, endpoint))
            JB_TRY(jb_grants_add_credential(arena, grants, *c, err));
    }
    if (!endpoint)
        return jb_fail(
            err, JB_E_DENIED,
            "network.credentials names a secret that this server does not offer: the user "
            "would have to add --credential NAME to `joulebox mcp`");
    if (grants->network.credentials.ids.count == before)
        return jb_fail(err, JB_E_DENIED, "the secret %s is for %s: add that to network.outbound",
                       name, endpoint);
    return JB_OK;
}

/* As on the command line, a folder means all beneath it. Only what the server may show is looked
 * at, so no link is followed. */
static void widen_folders(jb_arena *arena, const jb_storage *most, unsigned mode, size_t first,
                          jb_strings *globs)
{
    for (size_t i = first; i < globs->count; i++) {
        const char *path = NULL;
        const char *pattern = NULL;
        if (jb_glob_split(arena, globs->items[i], &path, &pattern) != JB_GLOB_PATH ||
            arena->failed || !(jb_storage_modes(most, path) & mode))
            continue;
        JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, path, O_PATH | O_DIRECTORY);
        if (fd >= 0)
            globs->items[i] = jb_glob_join(arena, path, "**");
    }
}

static jb_status read_asked(jb_arena *arena, const jb_grants *ceiling, const jb_json *asked,
                            jb_grants *grants, jb_error *err)
{
    jb_strings names = { 0 };
    jb_storage most;
    size_t default_reads = grants->storage.read.count;
    JB_TRY(jb_json_expect(asked, JB_JSON_OBJECT, err));
    asked = take_names(arena, as_meant(arena, asked, false), &names);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_grants_read_file(arena, asked, grants, err));
    for (size_t i = 0; i < names.count; i++)
        JB_TRY(add_credentials(arena, &ceiling->network.credentials, names.items[i], grants, err));
    JB_TRY(jb_storage_compile(arena, ceiling, &most, err));
    widen_folders(arena, &most, JB_READ, default_reads, &grants->storage.read);
    widen_folders(arena, &most, JB_WRITE, 0, &grants->storage.write);
    widen_folders(arena, &most, JB_DELETE, 0, &grants->storage.delete);
    if (!grants->process.exec)
        grants->process.programs = grants->process.allow_hashes = (jb_strings){ 0 };
    if (grants->kv.prefixes.count && !grants->kv.read && !grants->kv.write)
        return jb_fail(err, JB_E_MALFORMED,
                       "kv.prefixes alone grants nothing: set kv.read or kv.write to true");
    /* With exec, the tier would be S2 whatever `isolation` said. */
    if (grants->isolation == jb_isolation_names[JB_S0])
        return jb_fail(err, JB_E_DENIED,
                       "an agent's code runs at S2 or above (§11): drop \"isolation\"");
    return JB_OK;
}

/* As --display gives it, and of the server's size unless the call names one. */
static void complete_display(jb_arena *arena, jb_request *request)
{
    jb_grants *grants = &request->grants;
    if (!grants->display.enabled)
        return;
    if (!grants->display.max_width)
        grants->display.max_width = request->ceiling->display.max_width;
    if (!grants->display.max_height)
        grants->display.max_height = request->ceiling->display.max_height;
    jb_request wanted = { .tree = request->tree };
    jb_system_display(arena, &wanted);
    jb_strings reads = jb_grants_under(arena, &wanted.grants, request->ceiling).storage.read;
    jb_strings_add_all(arena, &grants->storage.read, &reads);
}

/* A folder that the call may not see is not shown at its second path either. */
static jb_status keep_granted_mounts(jb_arena *arena, jb_request *request, jb_error *err)
{
    jb_unit_mounts all = request->mounts;
    jb_storage storage;
    if (!all.count)
        return JB_OK;
    request->mounts = (jb_unit_mounts){ jb_arena_array(arena, all.count, sizeof *all.items), 0 };
    JB_TRY(jb_storage_compile(arena, &request->grants, &storage, err));
    for (size_t i = 0; i < all.count; i++)
        if (jb_storage_nearest(&storage, all.items[i].folder, true))
            request->mounts.items[request->mounts.count++] = all.items[i];
    return JB_OK;
}

jb_status jb_mcp_request(jb_arena *arena, const jb_mcp_allowance *allowance, const jb_json *asked,
                         jb_request *out, jb_error *err)
{
    jb_request request = allowance->server;
    request.ceiling = &allowance->server.grants;
    request.grants = jb_grants_under(arena, &allowance->usual.grants, request.ceiling);
    if (asked)
        JB_TRY(read_asked(arena, request.ceiling, asked, &request.grants, err));
    complete_display(arena, &request);
    request.system = (jb_strings){ 0 };
    jb_strings_add_all(arena, &request.system, &allowance->usual.system);
    jb_system_note_named(&request);
    JB_TRY(jb_grants_settle(&request.grants, err));
    jb_excess excess;
    bool within = jb_grants_within(arena, &request.grants, request.ceiling, &excess);
    JB_TRY(jb_arena_check(arena, err));
    if (!within)
        return jb_fail(err, JB_E_DENIED, "%s", jb_mcp_excess_text(arena, &excess));
    JB_TRY(keep_granted_mounts(arena, &request, err));
    *out = request;
    return JB_OK;
}

static bool lists(const jb_json *list, const jb_json *wanted)
{
    for (const jb_json *item = list ? list->first : NULL; item; item = item->next)
        if (jb_json_equal(item, wanted))
            return true;
    return false;
}

/* What `value` has beyond `base`, which may be NULL. NULL when there is nothing. */
static jb_json *beyond(jb_arena *arena, const jb_json *value, const jb_json *base)
{
    if (value->kind != JB_JSON_OBJECT && value->kind != JB_JSON_ARRAY) {
        bool empty = value->kind == JB_JSON_BOOL
                         ? !value->boolean
                         : value->kind == JB_JSON_INTEGER && !value->integer;
        return empty || (base && jb_json_equal(value, base)) ? NULL : jb_json_alias(arena, value);
    }
    bool keyed = value->kind == JB_JSON_OBJECT;
    jb_json *more = keyed ? jb_json_object(arena) : jb_json_array(arena);
    size_t count = 0;
    JB_JSON_EACH(child, value) {
        const char *key = (const char *)child->key.data;
        if (keyed)
            jb_json_put(more, key, beyond(arena, child, jb_json_get(base, key)));
        else if (count <= ENTRIES_SHOWN && !lists(base, child))
            jb_json_append(more, count++ < ENTRIES_SHOWN ? jb_json_alias(arena, child)
                                                         : jb_json_text(arena, "..."));
    }
    return more && more->first ? more : NULL;
}

static const char *shown(jb_arena *arena, const jb_json *value)
{
    jb_error ignored;
    jb_buffer text = jb_buffer_in(arena);
    return value && jb_jcs_append(&text, value, &ignored) == JB_OK ? jb_buffer_text(&text) : "{}";
}

/* With each credential under its name, by which it is asked for. */
static jb_json *grants_for_people(jb_arena *arena, const jb_grants *grants)
{
    jb_grants named = *grants;
    const jb_credentials *credentials = &grants->network.credentials;
    named.network.credentials.ids = (jb_strings){ 0 };
    for (size_t i = 0; i < credentials->ids.count; i++)
        jb_strings_add_once(arena, &named.network.credentials.ids,
                            credentials->items[i].secret_ref);
    return jb_grants_json(arena, &named);
}

const char *jb_mcp_allowance_text(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    const jb_grants *ceiling = &allowance->server.grants;
    jb_grants usual = jb_grants_under(arena, &allowance->usual.grants, ceiling);
    jb_strings_make_set(&usual.storage.read);
    const jb_json *base = jb_grants_json(arena, &usual);
    const jb_json *most = grants_for_people(arena, ceiling);
    if (arena->failed)
        return "";
    return jb_arena_format(arena,
                           "A call may ask in `grants` for up to: %s%s. Only the user can allow "
                           "more.\nThe default grants, to which `grants` adds: %s",
                           shown(arena, beyond(arena, most, base)),
                           ceiling->compute.wall_time_ms ? "" : ", and any compute.wall_time_ms",
                           shown(arena, beyond(arena, base, NULL)));
}
