/* Reads the arguments of `run`. */
#include "base/path.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "mcp/run.h"

/* Linux takes no longer argument, and by default 2 MiB of them in all. */
enum { ARGUMENT_MAX_BYTES = 128 * 1024 - 1, ARGUMENTS_MAX_BYTES = 1024 * 1024 };

enum { ARGV, LANGUAGE, CODE, WASM, STDIN, FILES, GRANTS, CHALLENGE, ARGUMENTS };

/* The first of `names` is in the tool's schema. */
static const struct {
    const char *names, *file;
    const char *argv[4];
} languages[] = {
    { "python python3 py", "main.py", { "python3", "-u", "main.py" } },
    { "javascript js node", "main.js", { "node", "main.js" } },
    { "bash shell", "main.sh", { "bash", "main.sh" } },
    { "sh", "main.sh", { "sh", "main.sh" } },
    { "ruby", "main.rb", { "ruby", "main.rb" } },
    { "perl", "main.pl", { "perl", "main.pl" } },
    { "c", "main.c", { "sh", "-c", "cc -O2 -o main main.c -lm && exec ./main" } },
    { "cpp c++", "main.cpp", { "sh", "-c", "c++ -O2 -o main main.cpp && exec ./main" } },
};

jb_status jb_mcp_read_contents(jb_arena *arena, const jb_json *value, jb_bytes *out, jb_error *err)
{
    static const char *const names[] = { "base64" };
    const jb_json *encoded = NULL;
    if (value->kind != JB_JSON_OBJECT) {
        JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
        *out = value->text;
        return JB_OK;
    }
    JB_TRY(jb_json_members(value, names, 1, 1, &encoded, err));
    JB_TRY_IN(jb_mcp_read_base64(arena, encoded, out, err), err, "%.200s", value->key.data);
    return JB_OK;
}

jb_status jb_mcp_read_files(jb_arena *arena, const jb_json *files, jb_given_inputs *given,
                            jb_error *err)
{
    JB_TRY(jb_json_expect(files, JB_JSON_OBJECT, err));
    JB_JSON_EACH(file, files) {
        jb_bytes contents = { 0 };
        if (memchr(file->key.data, 0, file->key.len))
            return jb_json_refuse(files, err, "a name cannot hold a zero character");
        JB_TRY_IN(jb_mcp_read_contents(arena, file, &contents, err), err, "files");
        JB_TRY_IN(jb_given_add(arena, given, (const char *)file->key.data, contents, err), err,
                  "files");
    }
    return JB_OK;
}

jb_status jb_mcp_read_argv(jb_arena *arena, const jb_json *list, jb_strings *argv, jb_error *err)
{
    size_t total = 0;
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const char *word = NULL;
        JB_TRY_IN(jb_json_read_text(item, &word, err), err, "argv");
        total += item->text.len + sizeof word;
        if (item->text.len > ARGUMENT_MAX_BYTES || total > ARGUMENTS_MAX_BYTES)
            return jb_json_refuse(
                list, err,
                "a word has under 128 KiB, and all have 1 MiB: pass more in files or stdin");
        jb_strings_add(arena, argv, word);
    }
    if (!list->first)
        return jb_json_refuse(list, err, "names no program");
    return jb_arena_check(arena, err);
}

static jb_status read_code(jb_arena *arena, const jb_json *language, const jb_json *code,
                           jb_request *request, jb_error *err)
{
    const char *name = NULL;
    JB_TRY(jb_json_read_text(language, &name, err));
    JB_TRY(jb_json_expect(code, JB_JSON_TEXT, err));
    jb_buffer known = jb_buffer_in(arena);
    for (size_t i = 0; i < JB_COUNT(languages); i++) {
        jb_buffer_add_text(&known, jb_arena_format(arena, "%s%.*s", i ? ", " : "",
                                                   (int)strcspn(languages[i].names, " "),
                                                   languages[i].names));
        if (!jb_text_lists(jb_str(languages[i].names), ' ', name))
            continue;
        for (const char *const *word = languages[i].argv; *word; word++)
            jb_strings_add(arena, &request->argv, *word);
        return jb_given_add(arena, &request->given, languages[i].file, code->text, err);
    }
    return jb_json_refuse(language, err, "expected one of %s; for another, use argv and files",
                          jb_buffer_text(&known));
}

static jb_status read_module(jb_arena *arena, const jb_json *value, jb_request *request,
                             jb_error *err)
{
    jb_bytes module = { 0 };
    JB_TRY(jb_mcp_read_base64(arena, value, &module, err));
    if (module.len < 4 || memcmp(module.data, "\0asm", 4) != 0)
        return jb_json_refuse(value, err, "is not a WebAssembly module in its binary form");
    jb_strings_add(arena, &request->argv, "main.wasm");
    return jb_given_add(arena, &request->given, "main.wasm", module, err);
}

static jb_status read_program(jb_arena *arena, const jb_json *const found[ARGUMENTS],
                              jb_request *request, jb_error *err)
{
    bool coded = found[LANGUAGE] || found[CODE];
    if (!!found[ARGV] + coded + !!found[WASM] != 1 || !found[LANGUAGE] != !found[CODE])
        return jb_fail(err, JB_E_MALFORMED,
                       "give exactly one of: argv; language and code; wasm_base64");
    if (found[ARGV])
        return jb_mcp_read_argv(arena, found[ARGV], &request->argv, err);
    return coded ? read_code(arena, found[LANGUAGE], found[CODE], request, err)
                 : read_module(arena, found[WASM], request, err);
}

/* Admission would look for it on the host, where the workspace is not. */
static jb_status check_program(jb_arena *arena, const jb_request *request, jb_error *err)
{
    const char *name = request->argv.items[0];
    const char *workspace = jb_given_workspace(arena, &request->grants, &request->mounts);
    if ((!strchr(name, '/') && !jb_ends_with(name, ".wasm")) ||
        jb_given_find(&request->given, workspace, name))
        return JB_OK;
    if (name[0] == '/' && !jb_path_within(name, workspace))
        return JB_OK;
    return jb_fail(err, JB_E_NOT_FOUND,
                   "%.300s is not among the call's files, and the workspace holds nothing else",
                   name);
}

jb_status jb_mcp_run_request(const jb_mcp_call *call, jb_request *request, jb_bytes *input,
                             jb_error *err)
{
    static const char *const names[ARGUMENTS] = { "argv",  "language", "code",   "wasm_base64",
                                                  "stdin", "files",    "grants", "challenge" };
    jb_arena *arena = call->arena;
    const jb_json *found[ARGUMENTS];
    JB_TRY(jb_json_members(call->arguments, names, ARGUMENTS, 0, found, err));
    JB_TRY(jb_mcp_request(arena, call->allowance, found[GRANTS], request, err));
    request->given.workspace = true;
    JB_TRY(read_program(arena, found, request, err));
    if (found[FILES])
        JB_TRY(jb_mcp_read_files(arena, found[FILES], &request->given, err));
    if (found[STDIN])
        JB_TRY(jb_mcp_read_contents(arena, found[STDIN], input, err));
    JB_TRY(jb_mcp_read_challenge(found[CHALLENGE], request, err));
    JB_TRY(jb_arena_check(arena, err));
    return check_program(arena, request, err);
}
