#include "core/run_unit.h"

#include "base/append.h"
#include "base/path.h"
#include "codec/json_shape.h"
#include "core/glob.h"
#include "core/manifest.h"
#include "core/within.h"

#define WORKSPACE "/workspace"

enum { NONCE, GRANTS, DEFAULTS, ENV, PASSED, MOUNTS, MANIFEST, IMAGE, MEMBERS };
static const char *const names[MEMBERS] = { "nonce_hex", "grants", "defaults", "env",
                                            "passed",    "mounts", "manifest", "image" };

jb_json *jb_run_unit_json(jb_arena *arena, const jb_run_unit *unit)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, names[NONCE],
                jb_json_hex(arena, jb_bytes_of(unit->nonce, sizeof unit->nonce)));
    jb_json_put(object, names[GRANTS], jb_grants_json(arena, &unit->grants));
    if (unit->defaults)
        jb_json_put(object, names[DEFAULTS], jb_json_bool(arena, true));
    if (unit->env.count)
        jb_json_put(object, names[ENV], jb_json_texts(arena, &unit->env));
    if (unit->passed.count)
        jb_json_put(object, names[PASSED], jb_json_texts(arena, &unit->passed));
    jb_json *mounts =
        unit->mounts.count ? jb_json_put(object, names[MOUNTS], jb_json_object(arena)) : NULL;
    for (size_t i = 0; i < unit->mounts.count; i++)
        jb_json_put(mounts, unit->mounts.items[i].at,
                    jb_json_text(arena, unit->mounts.items[i].folder));
    if (unit->has_manifest) {
        jb_json_put(object, names[MANIFEST], jb_id_json(arena, unit->manifest));
        jb_json_put(object, names[IMAGE], jb_json_text(arena, unit->image));
    }
    return object;
}

static jb_status read_variables(jb_arena *arena, const jb_json *list, bool with_values,
                                jb_strings *out, jb_error *err)
{
    if (!list)
        return JB_OK;
    JB_TRY(jb_json_expect_set(list, err));
    JB_JSON_EACH(item, list) {
        const char *text = NULL;
        JB_TRY(jb_json_read_text(item, &text, err));
        size_t name_len = strcspn(text, "=");
        if (!name_len || (text[name_len] == '=') != with_values)
            return jb_json_refuse(list, err, "expected %s", with_values ? "NAME=VALUE" : "names");
        jb_strings_add(arena, out, text);
    }
    return JB_OK;
}

static jb_status read_mounts(jb_arena *arena, const jb_json *object, jb_unit_mounts *out,
                             jb_error *err)
{
    JB_TRY(jb_json_expect(object, JB_JSON_OBJECT, err));
    JB_JSON_EACH(member, object) {
        jb_unit_mount mount = { .at = (const char *)member->key.data };
        JB_TRY(jb_json_read_text(member, &mount.folder, err));
        if (strlen(mount.at) != member->key.len || mount.at[0] != '/' || mount.folder[0] != '/')
            return jb_json_refuse(object, err, "expected absolute paths");
        if (jb_path_within(mount.at, WORKSPACE))
            return jb_json_refuse(object, err, "one would hide " WORKSPACE ": mount it elsewhere");
        JB_APPEND(arena, out->items, out->count, mount);
        JB_TRY(jb_arena_check(arena, err));
    }
    return JB_OK;
}

static jb_status read_environment(const jb_json *const found[MEMBERS], jb_run_unit *unit,
                                  jb_error *err)
{
    if (!found[MANIFEST] || !found[IMAGE])
        return jb_fail(err, JB_E_MALFORMED, "a unit has both a manifest and an image, or neither");
    JB_TRY(jb_id_read(found[MANIFEST], &unit->manifest, err));
    JB_TRY(jb_json_read_text(found[IMAGE], &unit->image, err));
    if (!jb_digest_is_valid(unit->image))
        return jb_json_refuse(found[IMAGE], err, "expected sha256: and 64 hex digits");
    return JB_OK;
}

jb_status jb_run_unit_read(jb_arena *arena, const jb_json *value, jb_run_unit *out,
                           jb_id *grants_id, jb_error *err)
{
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(value, names, MEMBERS, DEFAULTS, found, err));
    for (size_t i = DEFAULTS; i < MEMBERS; i++)
        if (found[i])
            JB_TRY(jb_json_expect_substance(found[i], err));
    jb_run_unit unit = { .defaults = found[DEFAULTS], .has_manifest = found[MANIFEST] };
    JB_TRY(jb_json_read_hex(found[NONCE], unit.nonce, sizeof unit.nonce, err));
    JB_TRY(jb_grants_read_canonical(arena, found[GRANTS], &unit.grants, grants_id, err));
    if (jb_grants_tier(&unit.grants, NULL) < JB_S2)
        return jb_fail(err, JB_E_DENIED, "a durable run needs tier S2 or above");
    if (found[DEFAULTS])
        JB_TRY(jb_json_expect(found[DEFAULTS], JB_JSON_BOOL, err));
    JB_TRY(read_variables(arena, found[ENV], true, &unit.env, err));
    JB_TRY(read_variables(arena, found[PASSED], false, &unit.passed, err));
    if (found[MOUNTS])
        JB_TRY(read_mounts(arena, found[MOUNTS], &unit.mounts, err));
    if (found[MANIFEST] || found[IMAGE])
        JB_TRY(read_environment(found, &unit, err));
    *out = unit;
    return jb_arena_check(arena, err);
}

static jb_strings without(jb_arena *arena, const jb_strings *list, const char *text)
{
    jb_strings rest = { 0 };
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) != 0)
            jb_strings_add(arena, &rest, list->items[i]);
    return rest;
}

jb_status jb_run_unit_covers(jb_arena *arena, const jb_run_unit *unit, const jb_json *bundle,
                             const jb_grants *attested, jb_error *err)
{
    const jb_json *environment = jb_json_get(jb_json_get(bundle, "unit"), "environment");
    if (unit->has_manifest
            ? !environment || !jb_json_equal(environment, jb_id_json(arena, unit->manifest))
            : environment != NULL)
        return jb_fail(err, JB_E_DENIED, "it did not run in the run's environment (§14)");
    const jb_json *entrypoint = jb_json_get(jb_json_get(bundle, "unit"), "entrypoint");
    const jb_json *place = jb_json_get(jb_json_get(entrypoint, "mounts"), WORKSPACE);
    bool mounted = place;
    place = mounted ? place : jb_json_get(entrypoint, "cwd");
    if (!place || place->kind != JB_JSON_TEXT ||
        (!mounted && !jb_path_within((const char *)place->text.data, WORKSPACE)))
        return jb_fail(err, JB_E_DENIED, "it had no workspace");
    const char *glob = jb_glob_join(arena, (const char *)place->text.data, "**");
    jb_grants rest = *attested;
    rest.storage.read = without(arena, &attested->storage.read, glob);
    rest.storage.write = without(arena, &attested->storage.write, glob);
    rest.storage.delete = without(arena, &attested->storage.delete, glob);
    jb_grants most = unit->grants;
    if (unit->defaults)
        most.compute.devices |= 1U << JB_SIMD;
    jb_excess excess;
    bool within = jb_grants_within(arena, &rest, &most, &excess);
    JB_TRY(jb_arena_check(arena, err));
    if (!within)
        return jb_fail(err, JB_E_DENIED, "its %s is not within the run's grants (§13)",
                       excess.member);
    return JB_OK;
}
