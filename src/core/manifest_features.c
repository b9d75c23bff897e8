/* A feature is a script that was run when the image was built, and is never run here. */
#include "base/text.h"
#include "codec/json_peek.h"
#include "core/manifest_apply.h"

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Case does not count, and a reference without a version takes any. */
static bool satisfies(const char *built, const char *declared)
{
    size_t len = 0;
    while (declared[len] && lower(declared[len]) == lower(built[len]))
        len++;
    const char *name = strrchr(declared, '/');
    bool versioned = strchr(name ? name : declared, ':');
    return !declared[len] &&
           (!built[len] || (!versioned && strchr(":@", built[len]) && !strchr(built + len, '/')));
}

static const jb_json *entry_for(const jb_json *metadata, const char *declared)
{
    const jb_json *first = metadata && metadata->kind == JB_JSON_ARRAY ? metadata->first : metadata;
    for (const jb_json *entry = first; entry; entry = entry->next) {
        const jb_json *id = jb_json_get(entry, "id");
        if (id && id->kind == JB_JSON_TEXT && satisfies((const char *)id->text.data, declared))
            return entry;
    }
    return NULL;
}

jb_status jb_manifest_check_features(jb_arena *arena, const jb_manifest *manifest,
                                     const jb_json *config, jb_error *err)
{
    if (!manifest->features)
        return JB_OK;
    const jb_json *label =
        jb_json_get(jb_json_get(jb_json_get(config, "config"), "Labels"), "devcontainer.metadata");
    jb_json *metadata = NULL;
    if (label && label->kind == JB_JSON_TEXT)
        JB_TRY_IN(jb_json_parse_foreign(arena, label->text, &metadata, err), err,
                  "the image's devcontainer.metadata label");
    jb_buffer lacking = jb_buffer_in(arena);
    JB_JSON_EACH(feature, manifest->features) {
        const char *name = (const char *)feature->key.data;
        const jb_json *entry = entry_for(metadata, name);
        if (jb_json_peek_flag(entry, "privileged"))
            return jb_fail(err, JB_E_DENIED,
                           "the feature %.300s needs a privileged container (§14): remove it",
                           name);
        if (!entry)
            jb_buffer_add_text(&lacking,
                               jb_arena_format(arena, "%s%s", lacking.len ? ", " : "", name));
    }
    JB_TRY(jb_arena_check(arena, err));
    if (!lacking.len)
        return JB_OK;
    return jb_fail(err, JB_E_DENIED,
                   "the image's devcontainer.metadata label lacks %.600s. Features are not "
                   "installed here: build an image with them (devcontainer build), and name that",
                   jb_buffer_text(&lacking));
}
