/* The `build` tool (§12). It has no crew, since it signs, and may enter namespaces. */
#include <fcntl.h>

#include "base/text.h"
#include "cli/build.h"
#include "cli/print.h"
#include "codec/json_shape.h"
#include "core/glob.h"
#include "flow/build.h"
#include "flow/own_folder.h"
#include "host/fd.h"
#include "host/file.h"
#include "mcp/remedy.h"
#include "mcp/run.h"
#include "supervisor/workspace.h"

enum { INTENT, STEPS, OUTPUTS, FILES, WORKSPACE, GRANTS, CHALLENGE, ARGUMENTS };
enum { HEAD_BYTES = 4 * 1024, TAIL_BYTES = 12 * 1024 };

typedef struct {
    jb_mcp_call *call;
    jb_build_file file;
    jb_request request;
    jb_json *steps;
    const char *last_step; /* what `run` would have said of it */
} building;

static const char *describe(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    (void)arena;
    (void)allowance;
    return "Runs several steps in the sandbox, one after another, over one /workspace, and returns "
           "a signed build receipt with each step's verified evidence and energy. Use it when "
           "steps need each other's files, as in compile and then test. A step that fails stops "
           "the build. The workspace starts with `files` and is gone afterwards, unless "
           "`workspace` names a folder of the user's. Each step has the default grants and limits "
           "of the `run` tool, and `grants` adds to them as it does there.";
}

static void hear_step(void *context, size_t index, const jb_job_result *result)
{
    building *b = context;
    jb_arena *arena = b->call->arena;
    const jb_build_step *step = &b->file.steps[index];
    const char *name = jb_text_printable_in(arena, step->name ? step->name : "");
    const char *title = jb_arena_format(arena, "step %zu of %zu%s%s", index + 1, b->file.count,
                                        *name ? ", " : "", name);
    if (!result)
        jb_mcp_progress(b->call, title);
    if (!result || !result->started)
        return;
    jb_mcp_call one = *b->call;
    one.content = jb_json_array(arena);
    one.structured = jb_json_object(arena);
    jb_mcp_run_result(&one, &b->request, result);
    if (arena->failed)
        return;
    jb_json *told = jb_json_append(b->steps, jb_json_object(arena));
    JB_JSON_EACH(member, one.structured)
        if (!jb_bytes_are(member->key, "bundle")) /* the receipt has it */
            jb_json_put(told, (const char *)member->key.data, jb_json_alias(arena, member));
    b->last_step =
        jb_arena_format(arena, "%s: %s", title, jb_json_get(one.content->first, "text")->text.data);
}

static jb_status read_arguments(building *b, const jb_json *const found[ARGUMENTS], jb_error *err)
{
    jb_arena *arena = b->call->arena;
    jb_json *file = jb_json_object(arena);
    for (size_t i = INTENT; i <= OUTPUTS; i++)
        if (found[i])
            jb_json_put(file, (const char *)found[i]->key.data, jb_json_alias(arena, found[i]));
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_build_file_read(arena, file, &b->file, err));
    JB_TRY(jb_mcp_request(arena, b->call->allowance, found[GRANTS], &b->request, err));
    JB_TRY(jb_mcp_read_challenge(found[CHALLENGE], &b->request, err));
    if (found[FILES] && found[WORKSPACE])
        return jb_fail(err, JB_E_MALFORMED,
                       "give files or workspace, not both: a step can write files in the latter");
    return JB_OK;
}

/* Judged as it is spelt, before the host is looked at. The builder then follows no link. */
static jb_status users_folder(building *b, const jb_json *value, const char **out, jb_error *err)
{
    jb_arena *arena = b->call->arena;
    const char *path = NULL;
    JB_TRY(jb_json_read_text(value, &path, err));
    if (value->text.len > 1 && jb_ends_with(path, "/"))
        path = jb_arena_text(arena, jb_bytes_of(path, value->text.len - 1));
    const char *glob = path[0] == '/' ? jb_glob_join(arena, path, "**") : "";
    if (jb_glob_check(glob, err) != JB_OK)
        return jb_json_refuse(value, err, "must be an absolute path, without . or ..");
    jb_grants *grants = &b->request.grants;
    jb_strings_add(arena, &grants->storage.read, glob);
    jb_strings_add(arena, &grants->storage.write, glob);
    jb_strings_add(arena, &grants->storage.delete, glob);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_grants_settle(grants, err));
    jb_excess excess;
    bool within = jb_grants_within(arena, grants, b->request.ceiling, &excess);
    JB_TRY(jb_arena_check(arena, err));
    if (!within)
        return jb_json_refuse(value, err,
                              "this server may not read, write and delete there: the user would "
                              "have to add --rw %.400s to `joulebox mcp`",
                              jb_text_shell_word(arena, path));
    *out = path;
    return JB_OK;
}

static jb_status private_folder(building *b, const jb_json *files, jb_own_folder *folder,
                                jb_error *err)
{
    jb_arena *arena = b->call->arena;
    jb_given_inputs given = { 0 };
    if (files)
        JB_TRY(jb_mcp_read_files(arena, files, &given, err));
    JB_TRY(jb_own_folder_make(arena, b->request.grants.compute.memory_bytes, folder, err));
    JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, folder->path, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return jb_fail_errno(err, "cannot open the workspace");
    return jb_workspace_write(fd, &given, err);
}

/* Our own line comes first, so that nothing that a step wrote can pass for it. */
static void put_result(const building *b, const jb_build *build)
{
    jb_mcp_call *call = b->call;
    jb_arena *arena = call->arena;
    const jb_json *core = jb_json_get(build->receipt, "core");
    static const char *const repeated[] = { "build_id", "outcome", "stopped", "total" };
    for (size_t i = 0; i < JB_COUNT(repeated); i++)
        if (jb_json_get(core, repeated[i]))
            jb_json_put(call->structured, repeated[i],
                        jb_json_alias(arena, jb_json_get(core, repeated[i])));
    jb_json_put(call->structured, "receipt", jb_json_alias(arena, build->receipt));
    jb_json_put(call->structured, "steps", b->steps);
    call->failed = !jb_build_completed(build);
    const char *outcome = jb_mcp_in_call_terms(arena, jb_build_outcome_text(arena, build));
    jb_mcp_add_text(call, jb_arena_format(arena, "build %s, %s (estimated), id %s\n%s", outcome,
                                          jb_energy_text(arena, build->total.estimated_uj),
                                          jb_id_format(build->link.build_id).text, b->last_step));
    /* §12: the receipt is returned to clients that know no structured result, too. */
    jb_error ignored;
    jb_buffer receipt = jb_buffer_in(arena);
    if (call->revision < JB_MCP_2025_06_18 &&
        jb_jcs_append(&receipt, build->receipt, &ignored) == JB_OK)
        jb_mcp_add_text(call, jb_buffer_text(&receipt));
}

static jb_status prepare(building *b, jb_own_folder *folder, const char **workspace, jb_error *err)
{
    static const char *const names[ARGUMENTS] = { "intent",    "steps",  "outputs",  "files",
                                                  "workspace", "grants", "challenge" };
    const jb_json *found[ARGUMENTS];
    JB_TRY(jb_json_members(b->call->arguments, names, ARGUMENTS, OUTPUTS, found, err));
    JB_TRY(read_arguments(b, found, err));
    if (found[WORKSPACE])
        return users_folder(b, found[WORKSPACE], workspace, err);
    JB_TRY(private_folder(b, found[FILES], folder, err));
    *workspace = folder->path;
    return JB_OK;
}

static jb_status build(jb_mcp_call *call, jb_error *err)
{
    static const jb_job_output captured = { .head_max = HEAD_BYTES, .tail_max = TAIL_BYTES };
    building b = { .call = call, .steps = jb_json_array(call->arena), .last_step = "" };
    jb_builder_spec spec = {
        .file = &b.file,
        .request = &b.request,
        .out = captured,
        .err = captured,
        .cancel_fd = call->cancel_fd,
        .on_step = hear_step,
        .context = &b,
    };
    JB_AUTO(jb_own_folder_drop) jb_own_folder folder = { .lifeline = -1, .janitor = -1 };
    JB_TRY_IN(prepare(&b, &folder, &spec.workspace, err), err, "nothing ran");
    JB_AUTO(jb_builder_drop)
    jb_builder builder = { .arena = call->arena, .spec = &spec, .workspace_fd = -1 };
    if (jb_builder_run(&builder, err) != JB_OK)
        return jb_fail(
            err, JB_E_DENIED, "no build was recorded: %s",
            jb_arena_text(call->arena, jb_str(jb_mcp_in_call_terms(call->arena, err->text))));
    JB_TRY_IN(jb_builder_record(&builder, err), err, "the steps ran, but no build was recorded");
    put_result(&b, &builder.build);
    return jb_arena_check(call->arena, err);
}

// clang-format off
static const char input_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "intent": {"type": "string", "description": "What the build is for. It is part of its identity."},
        "steps": {"type": "array", "minItems": 1, "maxItems": 1000, "items": {
            "type": "object",
            "description": "Give either argv or run.",
            "properties": {
                "name": {"type": "string"},
                "argv": {"type": "array", "items": {"type": "string"}, "minItems": 1},
                "run": {"type": "string", "description": "A script for sh -e."}},
            "additionalProperties": false}},
        "outputs": {"type": "array", "items": {"type": "string"},
                    "description": "Files in the workspace whose digests the receipt is to record."},
        "files": {"type": "object",
                  "description": "Relative paths in /workspace, and their contents.",
                  "additionalProperties": {"anyOf": [
                      {"type": "string"},
                      {"type": "object", "properties": {"base64": {"type": "string"}}, "required": ["base64"]}]}},
        "workspace": {"type": "string",
                      "description": "The absolute path of a folder to build in, which the server may read, write and delete in."},
        "grants": {"type": "object", "description": "As for the run tool. They apply to each step."},
        "challenge": {"type": "string", "pattern": "^[0-9a-fA-F]{64}$",
                      "description": "A relying party's 32 bytes, for each step."}
    },
    "required": ["intent", "steps"],
    "additionalProperties": false
});

static const char output_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "Why there is no receipt."},
        "build_id": {"type": "string"},
        "outcome": {"type": "string", "enum": ["Completed", "Failed", "Stopped"]},
        "stopped": {"type": "string", "description": "Why, for that outcome."},
        "total": {"type": "object"},
        "steps": {"type": "array", "items": {"type": "object"},
                  "description": "For each that ran, what the run tool returns but the bundle, with up to 16 KiB of each stream."},
        "receipt": {"type": "object", "description": "With each step's attestation, receipt and EAT. Only this is signed."}
    },
    "anyOf": [{"required": ["build_id", "outcome", "total", "steps", "receipt"]}, {"required": ["error"]}]
});
// clang-format on

const jb_mcp_tool jb_mcp_tool_build = {
    .name = "build",
    .title = "Run a build in a sandbox",
    .input_schema = input_schema,
    .output_schema = output_schema,
    .describe = describe,
    .call = build,
};
