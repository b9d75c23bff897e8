/* Opens a build receipt, by writing it again from its evidence. */
#include "base/append.h"
#include "codec/json_shape.h"
#include "core/build.h"
#include "core/signed.h"

static jb_status member(const jb_json *object, const char *name, const jb_json **out, jb_error *err)
{
    *out = jb_json_get(object, name);
    return *out ? JB_OK : jb_fail(err, JB_E_MALFORMED, "the member \"%s\" is missing", name);
}

static jb_status id_member(const jb_json *object, const char *name, jb_id *out, jb_error *err)
{
    const jb_json *value = NULL;
    JB_TRY(member(object, name, &value, err));
    return jb_id_read(value, out, err);
}

static jb_status read_step(jb_arena *arena, const jb_json *value, const jb_expect *expect,
                           jb_build *build, jb_error *err)
{
    const jb_json *bundle = NULL;
    const char *name = NULL;
    if (build->count == build->planned_steps)
        return jb_fail(err, JB_E_DENIED, "it was not planned");
    JB_TRY(member(value, "bundle", &bundle, err));
    if (jb_json_get(value, "name"))
        JB_TRY(jb_build_read_name(jb_json_get(value, "name"), &name, err));
    return jb_build_add_step(arena, build, name, bundle, expect, err);
}

static jb_status read_outputs(jb_arena *arena, const jb_json *outputs, jb_build *build,
                              jb_error *err)
{
    JB_TRY(jb_json_expect(outputs, JB_JSON_OBJECT, err));
    JB_JSON_EACH(entry, outputs) {
        jb_build_output output = { .path = (const char *)entry->key.data };
        const jb_json *sha256 = NULL;
        if (build->output_count == JB_BUILD_MAX_OUTPUTS)
            return jb_json_refuse(outputs, err, "more than %d", JB_BUILD_MAX_OUTPUTS);
        JB_TRY(id_member(entry, "id", &output.id, err));
        JB_TRY(member(entry, "sha256_hex", &sha256, err));
        JB_TRY(jb_json_read_hex(sha256, output.sha256, sizeof output.sha256, err));
        JB_APPEND(arena, build->outputs, build->output_count, output);
        JB_TRY(jb_arena_check(arena, err));
    }
    return JB_OK;
}

/* Reads what only the receipt says. All else in it follows from that and the bundles. */
static jb_status read_core(jb_arena *arena, const jb_json *core, const jb_expect *expect,
                           jb_build *build, jb_error *err)
{
    const jb_json *value = NULL;
    uint64_t number = 0;
    JB_TRY(member(core, "intent", &value, err));
    JB_TRY(jb_build_read_intent(value, &build->intent, err));
    JB_TRY(member(core, "planned_steps", &value, err));
    JB_TRY(jb_json_read_uint(value, JB_BUILD_MAX_STEPS, &build->planned_steps, err));
    JB_TRY(member(core, "number", &value, err));
    JB_TRY(jb_json_read_uint(value, JB_INTEGER_MAX, &number, err));
    build->prev.number = jb_left(number, 1);
    if (build->prev.number) {
        JB_TRY(id_member(core, "prev", &build->prev.build_id, err));
        JB_TRY(id_member(core, "prev_receipt_id", &build->prev.receipt_id, err));
    }
    if (jb_json_get(core, "stopped"))
        JB_TRY(jb_json_read_text(jb_json_get(core, "stopped"), &build->stopped, err));
    if (jb_json_get(core, "outputs"))
        JB_TRY(read_outputs(arena, jb_json_get(core, "outputs"), build, err));
    value = jb_json_get(jb_json_get(core, "workspace"), "after");
    build->after_known = value != NULL;
    if (value)
        JB_TRY(jb_id_read(value, &build->after_id, err));
    JB_TRY(member(core, "steps", &value, err));
    JB_TRY(jb_json_expect(value, JB_JSON_ARRAY, err));
    JB_JSON_EACH(step, value)
        if (read_step(arena, step, expect, build, err) != JB_OK) {
            jb_error_prefix(err, "step %zu", build->count + 1);
            return err->status = JB_E_DENIED; /* trusting another key would not help */
        }
    return JB_OK;
}

static jb_status compare(const jb_json *stated, const jb_json *derived, jb_error *err)
{
    JB_JSON_EACH(wanted, derived) {
        const jb_json *found = jb_json_get(stated, (const char *)wanted->key.data);
        if (!found || !jb_json_equal(found, wanted))
            return jb_fail(err, JB_E_DENIED, "its \"%s\" does not follow from its evidence (§12)",
                           (const char *)wanted->key.data);
    }
    if (!jb_json_equal(stated, derived))
        return jb_fail(err, JB_E_MALFORMED, "it has a member that does not belong in it");
    return JB_OK;
}

jb_status jb_build_open(jb_arena *arena, const jb_json *receipt, const jb_expect *expect,
                        jb_build *out, jb_error *err)
{
    const jb_json *profile = jb_json_get(jb_json_get(receipt, "core"), "profile");
    if (!profile || profile->kind != JB_JSON_TEXT || !jb_bytes_are(profile->text, JB_BUILD_PROFILE))
        return jb_fail(err, JB_E_MALFORMED, "not a build receipt of profile " JB_BUILD_PROFILE);
    jb_signed opened;
    JB_TRY(jb_signed_open(arena, receipt, expect->keys, expect->key_count, &opened, err));
    jb_build build = { .receipt = receipt, .key = *opened.key, .link.receipt_id = opened.id };
    jb_expect of_steps = *expect;
    of_steps.keys = opened.key;
    of_steps.key_count = 1;
    JB_TRY(read_core(arena, opened.core, &of_steps, &build, err));
    const jb_json *derived = NULL;
    JB_TRY(jb_build_core(arena, &build, &derived, err));
    JB_TRY(compare(opened.core, derived, err));
    *out = build;
    return JB_OK;
}
