#include "core/unit.h"

#include "base/path.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "codec/json_shape.h"

jb_json *jb_system_text_json(jb_arena *arena, const char *text)
{
    if (jb_utf8_valid(jb_str(text)))
        return jb_json_text(arena, text);
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, "hex", jb_json_hex(arena, jb_str(text)));
    return object;
}

const char *jb_system_text_key(jb_arena *arena, const char *text)
{
    if (jb_utf8_valid(jb_str(text)))
        return text;
    return jb_arena_format(arena, "hex:%s", jb_hex(arena, jb_str(text)));
}

const char *jb_unit_host_path(jb_arena *arena, const jb_unit_mounts *mounts, const char *path)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const char *below = jb_path_below(path, mounts->items[i].at);
        if (below)
            return jb_path_join(arena, mounts->items[i].folder, below);
    }
    return path;
}

static jb_json *entrypoint_json(jb_arena *arena, const jb_unit *unit)
{
    jb_json *entrypoint = jb_json_object(arena);
    jb_json *argv = jb_json_put(entrypoint, "argv", jb_json_array(arena));
    for (size_t i = 0; i < unit->argv.count; i++)
        jb_json_append(argv, jb_system_text_json(arena, unit->argv.items[i]));
    jb_json_put(entrypoint, "cwd", jb_system_text_json(arena, unit->cwd));
    jb_json *env = jb_json_put(entrypoint, "env", jb_json_object(arena));
    for (size_t i = 0; i < unit->env.count; i++) {
        jb_bytes value = jb_str(unit->env.items[i]);
        jb_bytes name = { 0 };
        jb_text_split(&value, '=', &name);
        jb_json_put(env, jb_arena_text(arena, name),
                    jb_system_text_json(arena, (const char *)value.data));
    }
    if (unit->passed.count)
        jb_json_put(entrypoint, "passed", jb_json_texts(arena, &unit->passed));
    jb_json *inputs =
        unit->input_count ? jb_json_put(entrypoint, "inputs", jb_json_object(arena)) : NULL;
    for (size_t i = 0; i < unit->input_count; i++)
        jb_json_put(inputs, jb_system_text_key(arena, unit->inputs[i].path),
                    jb_id_json(arena, unit->inputs[i].id));
    jb_json *mounts =
        unit->mounts.count ? jb_json_put(entrypoint, "mounts", jb_json_object(arena)) : NULL;
    for (size_t i = 0; i < unit->mounts.count; i++)
        jb_json_put(mounts, jb_system_text_key(arena, unit->mounts.items[i].at),
                    jb_system_text_json(arena, unit->mounts.items[i].folder));
    return entrypoint;
}

jb_json *jb_unit_json(jb_arena *arena, const jb_unit *unit)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, "entrypoint", entrypoint_json(arena, unit));
    jb_json_put(object, "grants", jb_grants_json(arena, unit->grants));
    jb_json_put(object, "image_id", jb_id_json(arena, unit->image_id));
    if (unit->environment)
        jb_json_put(object, "environment", jb_id_json(arena, *unit->environment));
    return object;
}

static jb_status check_system_text(jb_arena *arena, const jb_json *value, jb_error *err)
{
    static const char *const names[] = { "hex" };
    const jb_json *hex = NULL;
    if (value->kind != JB_JSON_OBJECT)
        return jb_json_expect(value, JB_JSON_TEXT, err);
    JB_TRY(jb_json_members(value, names, 1, 1, &hex, err));
    JB_TRY(jb_json_expect(hex, JB_JSON_TEXT, err));
    size_t len = hex->text.len / 2;
    uint8_t *bytes = jb_arena_raw(arena, len);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_json_read_hex(hex, bytes, len, err));
    if (jb_utf8_valid(jb_bytes_of(bytes, len)))
        return jb_json_refuse(hex, err, "UTF-8 text must be written as a string (§4)");
    return JB_OK;
}

static jb_status check_system_texts(jb_arena *arena, const jb_json *parent, jb_json_kind kind,
                                    jb_error *err)
{
    JB_TRY(jb_json_expect(parent, kind, err));
    JB_JSON_EACH(child, parent)
        JB_TRY(check_system_text(arena, child, err));
    return JB_OK;
}

static jb_status check_inputs(const jb_json *inputs, jb_error *err)
{
    JB_TRY(jb_json_expect(inputs, JB_JSON_OBJECT, err));
    JB_JSON_EACH(input, inputs) {
        jb_id id;
        JB_TRY(jb_id_read(input, &id, err));
    }
    return JB_OK;
}

static jb_status read_entrypoint(jb_arena *arena, const jb_json *value, jb_unit_facts *facts,
                                 jb_error *err)
{
    enum { ARGV, CWD, ENV, PASSED, INPUTS, MOUNTS, MEMBERS };
    static const char *const names[] = { "argv", "cwd", "env", "passed", "inputs", "mounts" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(value, names, MEMBERS, PASSED, found, err));
    for (size_t i = PASSED; i < MEMBERS; i++)
        JB_TRY(jb_json_expect_substance(found[i], err));
    JB_TRY(check_system_texts(arena, found[ARGV], JB_JSON_ARRAY, err));
    JB_TRY(check_system_text(arena, found[CWD], err));
    JB_TRY(check_system_texts(arena, found[ENV], JB_JSON_OBJECT, err));
    if (found[PASSED])
        JB_TRY(jb_json_expect_set(found[PASSED], err));
    if (found[INPUTS])
        JB_TRY(check_inputs(found[INPUTS], err));
    if (found[MOUNTS])
        JB_TRY(check_system_texts(arena, found[MOUNTS], JB_JSON_OBJECT, err));
    facts->argv = found[ARGV];
    facts->inputs = found[INPUTS];
    return JB_OK;
}

jb_status jb_unit_read(jb_arena *arena, const jb_json *value, jb_unit_facts *out, jb_error *err)
{
    enum { ENTRYPOINT, GRANTS, IMAGE_ID, ENVIRONMENT, MEMBERS };
    static const char *const names[] = { "entrypoint", "grants", "image_id", "environment" };
    const jb_json *found[MEMBERS];
    jb_unit_facts facts = { 0 };
    jb_id environment;
    JB_TRY(jb_json_members(value, names, MEMBERS, ENVIRONMENT, found, err));
    JB_TRY(jb_id_read(found[IMAGE_ID], &facts.image_id, err));
    JB_TRY(read_entrypoint(arena, found[ENTRYPOINT], &facts, err));
    JB_TRY(jb_grants_read_canonical(arena, found[GRANTS], &facts.grants, &facts.grants_id, err));
    if (found[ENVIRONMENT])
        JB_TRY(jb_id_read(found[ENVIRONMENT], &environment, err));
    JB_TRY(jb_id_of_json(arena, value, &facts.unit_id, err));
    *out = facts;
    return JB_OK;
}
