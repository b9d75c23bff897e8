/* The ${variables} of a devcontainer.json. Any other ${...} stays as it is, as in other tools. */
#include "base/path.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "core/manifest_apply.h"

/* For an image that sets none, as container engines have it. */
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Half of what Linux usually takes for arguments and variables together. */
enum { MAX_TOTAL_BYTES = 1 << 20 };

typedef struct {
    jb_arena *arena;
    const jb_manifest *manifest;
    const jb_manifest_scope *scope;
    jb_strings set, passed; /* the container's, so far */
    bool private;           /* the text in hand has taken an inherited value */
    size_t total_bytes;     /* of all the variables that were given a value */
} expansion;

static const char *value_in(const jb_strings *list, jb_bytes name)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *variable = list->items[i];
        if (jb_bytes_equal(name, jb_bytes_of(variable, strcspn(variable, "="))))
            return variable + name.len + 1;
    }
    return NULL;
}

static const char *look_up(expansion *e, const jb_strings *open, const jb_strings *private,
                           jb_bytes name)
{
    const char *value = value_in(private, name);
    e->private |= value != NULL;
    return value ? value : value_in(open, name);
}

/* `inner` is KIND, KIND:NAME or KIND:NAME:DEFAULT. `out` stays NULL for an unknown kind. */
static jb_status replace(expansion *e, const char *inner, const char **out, jb_error *err)
{
    const jb_manifest_scope *scope = e->scope;
    const char *kind = jb_arena_text(e->arena, jb_bytes_of(inner, strcspn(inner, ":")));
    const char *rest = strchr(inner, ':') ? strchr(inner, ':') + 1 : "";
    jb_bytes name = jb_bytes_of(rest, strcspn(rest, ":"));
    const char *fallback = rest[name.len] ? rest + name.len + 1 : NULL;
    bool local = jb_text_lists(jb_str("localEnv env"), ' ', kind);
    if (local || strcmp(kind, "containerEnv") == 0) {
        *out = look_up(e, &scope->stated, &scope->inherited, name);
        if (!*out && !local)
            *out = look_up(e, &e->set, &e->passed, name);
        if (!*out && local && !fallback &&
            !jb_strings_has(&scope->unset, jb_arena_text(e->arena, name)))
            return jb_fail(
                err, JB_E_DENIED,
                "it takes the host's variable %.100s, which is not granted: add --env %.100s",
                jb_arena_text(e->arena, name), jb_arena_text(e->arena, name));
        *out = *out ? *out : fallback ? fallback : "";
    } else if (jb_text_lists(jb_str("localWorkspaceFolder containerWorkspaceFolder"), ' ', inner)) {
        *out = scope->workspace;
    } else if (jb_text_lists(
                   jb_str("localWorkspaceFolderBasename containerWorkspaceFolderBasename"), ' ',
                   inner)) {
        *out = jb_path_name(scope->workspace);
    } else if (strcmp(inner, "devcontainerId") == 0) {
        *out = jb_hex(e->arena, jb_bytes_of(e->manifest->id.bytes, sizeof e->manifest->id.bytes));
    } else if (strcmp(kind, "templateOption") == 0) {
        return jb_fail(err, JB_E_MALFORMED, "${%.100s} is a template's blank: fill it in", inner);
    }
    return JB_OK;
}

static jb_status expand(expansion *e, const char *text, const char **out, jb_error *err)
{
    jb_buffer result = jb_buffer_in(e->arena);
    for (const char *start, *end; result.len <= JB_MANIFEST_MAX_VALUE_BYTES &&
                                  (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        const char *value = NULL;
        JB_TRY(replace(e,
                       jb_arena_text(e->arena, jb_bytes_of(start + 2, (size_t)(end - start) - 2)),
                       &value, err));
        jb_buffer_add(&result, jb_bytes_of(text, (size_t)((value ? start : end + 1) - text)));
        jb_buffer_add_text(&result, value ? value : "");
    }
    jb_buffer_add_text(&result, text);
    if (result.len > JB_MANIFEST_MAX_VALUE_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "it comes to more than 128 KiB");
    *out = jb_buffer_text(&result);
    return jb_arena_check(e->arena, err);
}

jb_status jb_manifest_expand(jb_arena *arena, const jb_manifest *manifest,
                             const jb_manifest_scope *scope, const char *text, bool recorded,
                             const char **out, jb_error *err)
{
    expansion e = { .arena = arena, .manifest = manifest, .scope = scope };
    const char *result = NULL;
    JB_TRY(expand(&e, text, &result, err));
    if (recorded && e.private)
        return jb_fail(err, JB_E_DENIED,
                       "it would record the value of a variable that is only passed: write --env "
                       "NAME=VALUE if that may be recorded");
    *out = result;
    return JB_OK;
}

static void remove_from(jb_strings *list, jb_bytes name)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!value_in(&(jb_strings){ &list->items[i], 1 }, name))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool is_users(const jb_manifest_scope *scope, jb_bytes name)
{
    return value_in(&scope->stated, name) || value_in(&scope->inherited, name);
}

static jb_status count_in(expansion *e, const char *variable, jb_error *err)
{
    size_t len = strlen(variable);
    e->total_bytes += len;
    if (len > JB_MANIFEST_MAX_VALUE_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "the variable %.100s comes to more than 128 KiB",
                       jb_arena_text(e->arena, jb_bytes_of(variable, strcspn(variable, "="))));
    if (e->total_bytes > MAX_TOTAL_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "the variables come to more than 1 MiB");
    return JB_OK;
}

/* The unit has a name and a writable home of its own. */
static jb_status add_images(expansion *e, const jb_json *list, jb_error *err)
{
    size_t count = 0;
    JB_JSON_EACH(item, list) {
        const char *variable = item->kind == JB_JSON_TEXT ? (const char *)item->text.data : "";
        jb_bytes name = jb_bytes_of(variable, strcspn(variable, "="));
        if (++count > JB_MANIFEST_MAX_ITEMS)
            return jb_fail(err, JB_E_UNSUPPORTED, "the image has more than %d variables",
                           JB_MANIFEST_MAX_ITEMS);
        if (!name.len || !variable[name.len] || is_users(e->scope, name) ||
            jb_text_lists(jb_str("HOME USER LOGNAME"), ' ', jb_arena_text(e->arena, name)))
            continue;
        JB_TRY(count_in(e, variable, err));
        remove_from(&e->set, name);
        jb_strings_add(e->arena, &e->set, variable);
    }
    return JB_OK;
}

/* The members of one field do not see each other, since their order is lost. */
static jb_status add_declared(expansion *e, const jb_json *field, jb_error *err)
{
    jb_strings made[2] = { 0 };
    JB_JSON_EACH(member, field) {
        const char *name = (const char *)member->key.data;
        const char *value = NULL;
        if (member->kind != JB_JSON_TEXT || is_users(e->scope, member->key))
            continue;
        e->private = false;
        JB_TRY_IN(expand(e, (const char *)member->text.data, &value, err), err,
                  "the variable %.100s", name);
        const char *variable = jb_arena_format(e->arena, "%s=%s", name, value);
        JB_TRY(count_in(e, variable, err));
        jb_strings_add(e->arena, &made[e->private], variable);
    }
    JB_TRY(jb_arena_check(e->arena, err));
    jb_strings *lists[] = { &e->set, &e->passed };
    for (size_t n = 0; n < JB_COUNT(lists); n++) {
        JB_JSON_EACH(member, field)
            remove_from(lists[n], member->key);
        for (size_t i = 0; i < made[n].count; i++)
            jb_strings_add(e->arena, lists[n], made[n].items[i]);
    }
    return JB_OK;
}

jb_status jb_manifest_variables(jb_arena *arena, const jb_manifest *manifest,
                                const jb_manifest_scope *scope, const jb_json *config,
                                jb_strings *set, jb_strings *passed, jb_error *err)
{
    expansion e = { .arena = arena, .manifest = manifest, .scope = scope };
    const jb_json *images = jb_json_get(jb_json_get(config, "config"), "Env");
    if (!is_users(scope, jb_str("PATH")))
        jb_strings_add(arena, &e.set, "PATH=" DEFAULT_PATH);
    if (images && images->kind == JB_JSON_ARRAY)
        JB_TRY(add_images(&e, images, err));
    if (manifest->container_env)
        JB_TRY(add_declared(&e, manifest->container_env, err));
    if (manifest->remote_env)
        JB_TRY(add_declared(&e, manifest->remote_env, err));
    JB_TRY(jb_arena_check(arena, err));
    *set = e.set;
    *passed = e.passed;
    return JB_OK;
}
