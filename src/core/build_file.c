#include "core/build_file.h"

#include "base/path.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "core/id.h"

static jb_status read_bounded(const jb_json *value, size_t most, const char **out, jb_error *err)
{
    JB_TRY(jb_json_read_text(value, out, err));
    if (value->text.len == 0 || value->text.len > most)
        return jb_json_refuse(value, err, "must have from 1 to %zu bytes", most);
    return JB_OK;
}

jb_status jb_build_read_intent(const jb_json *value, const char **out, jb_error *err)
{
    JB_TRY(read_bounded(value, JB_BUILD_MAX_INTENT_BYTES, out, err));
    /* §12 joins the intent and the steps' ids with nothing between them. */
    jb_id id;
    if (value->text.len >= JB_ID_TEXT_LEN &&
        jb_id_parse(jb_str(*out + value->text.len - JB_ID_TEXT_LEN), &id))
        return jb_json_refuse(value, err,
                              "it ends in an id, which the build's identity would take for a "
                              "step's (§12): add a full stop");
    return JB_OK;
}

jb_status jb_build_read_name(const jb_json *value, const char **out, jb_error *err)
{
    return read_bounded(value, JB_BUILD_MAX_NAME_BYTES, out, err);
}

static jb_status read_argv(jb_arena *arena, const jb_json *value, jb_strings *out, jb_error *err)
{
    if (value->kind != JB_JSON_ARRAY || !value->first)
        return jb_json_refuse(value, err,
                              "expected a list of the program and its arguments; \"run\" takes a "
                              "command line");
    return jb_json_read_texts(arena, value, out, err);
}

static jb_status read_step(jb_arena *arena, const jb_json *value, jb_build_step *out, jb_error *err)
{
    enum { NAME, ARGV, RUN, MEMBERS };
    static const char *const names[] = { "name", "argv", "run" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(value, names, MEMBERS, 0, found, err));
    if (found[NAME])
        JB_TRY(jb_build_read_name(found[NAME], &out->name, err));
    if (!found[ARGV] == !found[RUN])
        return jb_json_refuse(value, err, "a step has either \"argv\" or \"run\"");
    if (found[ARGV])
        return read_argv(arena, found[ARGV], &out->argv, err);
    const char *script = NULL;
    JB_TRY(read_bounded(found[RUN], 128 * JB_KIB - 1, &script, err)); /* one argument's limit */
    jb_strings_add(arena, &out->argv, "sh");
    jb_strings_add(arena, &out->argv, "-ec");
    jb_strings_add(arena, &out->argv, script);
    return JB_OK;
}

static jb_status read_steps(jb_arena *arena, const jb_json *list, jb_build_file *file,
                            jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    size_t count = 0;
    JB_JSON_EACH(item, list)
        count++;
    if (count == 0 || count > JB_BUILD_MAX_STEPS)
        return jb_json_refuse(list, err, "a build has from 1 to %d steps", JB_BUILD_MAX_STEPS);
    file->steps = jb_arena_array(arena, count, sizeof *file->steps);
    JB_TRY(jb_arena_check(arena, err));
    JB_JSON_EACH(item, list)
        JB_TRY_IN(read_step(arena, item, &file->steps[file->count++], err), err, "step %zu",
                  file->count);
    return JB_OK;
}

static jb_status read_outputs(jb_arena *arena, const jb_json *list, jb_strings *out, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const char *path = NULL;
        JB_TRY(read_bounded(item, 1024, &path, err));
        path += jb_starts_with(path, "./") ? 2 : 0;
        if (!jb_path_is_plain(path))
            return jb_json_refuse(item, err,
                                  "an output is a file's path in the workspace, as in \"out/app\"");
        if (out->count == JB_BUILD_MAX_OUTPUTS)
            return jb_json_refuse(list, err, "more than %d", JB_BUILD_MAX_OUTPUTS);
        jb_strings_add(arena, out, path);
    }
    jb_strings_make_set(out);
    return JB_OK;
}

jb_status jb_build_file_read(jb_arena *arena, const jb_json *document, jb_build_file *out,
                             jb_error *err)
{
    enum { INTENT, STEPS, OUTPUTS, FORMAT, MEMBERS };
    static const char *const names[] = { "intent", "steps", "outputs", "format" };
    const jb_json *found[MEMBERS];
    jb_build_file file = { 0 };
    if (jb_json_get(document, "format"))
        JB_TRY(jb_json_expect_format(document, JB_BUILD_FILE_FORMAT, err));
    JB_TRY(jb_json_members(document, names, MEMBERS, OUTPUTS, found, err));
    JB_TRY(jb_build_read_intent(found[INTENT], &file.intent, err));
    JB_TRY(read_steps(arena, found[STEPS], &file, err));
    if (found[OUTPUTS])
        JB_TRY(read_outputs(arena, found[OUTPUTS], &file.outputs, err));
    JB_TRY(jb_arena_check(arena, err));
    *out = file;
    return JB_OK;
}
