/* The tools of durable runs (§13). They have no crew, since they sign. */
#include "base/text.h"
#include "cli/durable.h"
#include "codec/json_shape.h"
#include "mcp/run.h"
#include "mcp/stream_text.h"

enum { SEGMENTS_SHOWN = 50 };

static bool is_offered(const jb_mcp_allowance *allowance)
{
    return allowance->durable;
}

/* `names` begins with "name", and the first `required` must be there. */
static jb_status read_call(jb_mcp_call *call, const char *const *names, size_t count,
                           size_t required, const jb_json **found, jb_durable *run, jb_error *err)
{
    const char *prefix = call->allowance->durable;
    JB_TRY(jb_json_members(call->arguments, names, count, required, found, err));
    JB_TRY(jb_json_read_text(found[0], &run->name, err));
    if (!jb_starts_with(run->name, prefix))
        return jb_json_refuse(found[0], err, "must begin with %s", prefix);
    return JB_OK;
}

static jb_durable unnamed(const jb_mcp_call *call)
{
    return jb_durable_named(call->arena, NULL, call->cancel_fd, NULL);
}

static jb_status read_name(jb_mcp_call *call, jb_durable *run, jb_error *err)
{
    const jb_json *found = NULL;
    return read_call(call, (const char *[]){ "name" }, 1, 1, &found, run, err);
}

static jb_status tell(jb_mcp_call *call, const jb_durable *run, jb_error *err)
{
    const jb_json *facts = jb_durable_json(run);
    JB_TRY(jb_arena_check(call->arena, err));
    JB_JSON_EACH(member, facts)
        if (!jb_bytes_are(member->key, "workspace"))
            jb_json_put(call->structured, (const char *)member->key.data,
                        jb_json_alias(call->arena, member));
    jb_mcp_add_text(
        call, jb_arena_format(call->arena, "%s: %s, head %s", run->name,
                              jb_durable_summary(call->arena, jb_durable_state(run), &run->record),
                              jb_id_format(run->record.head).text));
    return jb_arena_check(call->arena, err);
}

static jb_status start(jb_mcp_call *call, jb_error *err)
{
    static const char *const names[] = { "name", "grants" };
    const jb_json *found[JB_COUNT(names)];
    jb_request request;
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_call(call, names, JB_COUNT(names), 1, found, &run, err));
    JB_TRY(jb_mcp_request(call->arena, call->allowance, found[1], &request, err));
    JB_TRY(jb_durable_start(&run, &request, err));
    return tell(call, &run, err);
}

/* The run may be the user's, or that of a server with wider options. */
static jb_status make_request(const jb_mcp_call *call, const jb_durable *run, jb_request *out,
                              jb_error *err)
{
    jb_request server = call->allowance->server;
    server.ceiling = &call->allowance->server.grants;
    JB_TRY(jb_durable_within(call->arena, &run->record.unit, &server, "joulebox mcp", err));
    JB_TRY(jb_durable_exec_request(run, out, err));
    out->ceiling = server.ceiling;
    out->allow_emulation = server.allow_emulation;
    out->allow_software_tee = server.allow_software_tee;
    return JB_OK;
}

/* Without `argv`, it is the suspended process that runs. */
static jb_status run_job(jb_mcp_call *call, jb_durable *run, jb_strings argv, jb_bytes input,
                         jb_error *err)
{
    static const jb_job_output captured = { .head_max = JB_MCP_HEAD_BYTES,
                                            .tail_max = JB_MCP_TAIL_BYTES };
    const jb_job_result *result = NULL;
    jb_request request;
    jb_job_spec spec = { .request = &request, .input = input, .out = captured, .err = captured };
    JB_TRY(make_request(call, run, &request, err));
    request.argv = argv;
    jb_status status = (argv.count ? jb_durable_exec : jb_durable_go_on)(run, &spec, &result, err);
    if (!result)
        return status;
    /* A link in the workspace must not be a way to learn what the host has at a path. */
    if (result->status == JB_E_NOT_FOUND || result->status == JB_E_NOT_RUNNABLE)
        return jb_fail(err, JB_E_NOT_FOUND,
                       "nothing ran: its program is not installed, not granted or not executable");
    jb_mcp_run_result(call, &request, result);
    if (call->failed || result->denial_count)
        jb_mcp_add_text(call, "A durable run's grants are fixed: to change them, start another.");
    if (status != JB_OK) {
        const char *error = jb_arena_format(call->arena, "it is not yet in the run's record: %s",
                                            jb_text_printable_in(call->arena, err->text));
        jb_json_put(call->structured, "error", jb_json_text(call->arena, error));
        jb_mcp_add_text(call, error);
        call->failed = true;
    }
    jb_json_put(call->structured, "head", jb_id_json(call->arena, run->record.head));
    if (jb_durable_has_process(run)) {
        jb_json_put(call->structured, "state", jb_json_text(call->arena, "suspended"));
        jb_mcp_add_text(call, "the process was suspended: durable_resume lets it go on");
    }
    return jb_arena_check(call->arena, err);
}

static jb_status execute(jb_mcp_call *call, jb_error *err)
{
    static const char *const names[] = { "name", "argv", "stdin" };
    const jb_json *found[JB_COUNT(names)];
    jb_strings argv = { 0 };
    jb_bytes input = { 0 };
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_call(call, names, JB_COUNT(names), 2, found, &run, err));
    JB_TRY(jb_mcp_read_argv(call->arena, found[1], &argv, err));
    if (found[2])
        JB_TRY(jb_mcp_read_contents(call->arena, found[2], &input, err));
    JB_TRY(jb_durable_open(&run, JB_DURABLE_QUEUE, NULL, err));
    return run_job(call, &run, argv, input, err);
}

static jb_status suspend(jb_mcp_call *call, jb_error *err)
{
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_name(call, &run, err));
    JB_TRY(jb_durable_stop_and_suspend(&run, err));
    return tell(call, &run, err);
}

static jb_status resume(jb_mcp_call *call, jb_error *err)
{
    static const char *const names[] = { "name", "without_process" };
    const jb_json *found[JB_COUNT(names)];
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_call(call, names, JB_COUNT(names), 1, found, &run, err));
    if (found[1])
        JB_TRY(jb_json_expect(found[1], JB_JSON_BOOL, err));
    JB_TRY(jb_durable_open(&run, JB_DURABLE_HOLD, NULL, err));
    if (jb_durable_has_process(&run) && !(found[1] && found[1]->boolean))
        return run_job(call, &run, (jb_strings){ 0 }, (jb_bytes){ 0 }, err);
    JB_TRY(jb_durable_resume_files(&run, err));
    return tell(call, &run, err);
}

static jb_status list(jb_mcp_call *call, jb_error *err)
{
    jb_strings all;
    jb_strings ours = { 0 };
    jb_buffer text = jb_buffer_in(call->arena);
    JB_TRY(jb_durable_names(call->arena, &all, err));
    for (size_t i = 0; i < all.count; i++) {
        if (!jb_starts_with(all.items[i], call->allowance->durable))
            continue;
        jb_buffer_add_text(&text, ours.count ? "\n" : "");
        jb_buffer_add_text(&text, all.items[i]);
        jb_strings_add(call->arena, &ours, all.items[i]);
    }
    jb_json_put(call->structured, "names", jb_json_texts(call->arena, &ours));
    jb_mcp_add_text(call, ours.count ? jb_buffer_text(&text) : "there is no durable run");
    return jb_arena_check(call->arena, err);
}

static jb_status show(jb_mcp_call *call, jb_error *err)
{
    if (!call->arguments->first)
        return list(call, err);
    jb_json *segments = jb_json_array(call->arena);
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_name(call, &run, err));
    JB_TRY(jb_durable_open(&run, JB_DURABLE_LOOK, segments, err));
    for (uint64_t left = run.record.segments; segments && left > SEGMENTS_SHOWN; left--)
        segments->first = segments->first->next;
    jb_json_put(call->structured, "segments", segments);
    return tell(call, &run, err);
}

static jb_status verify(jb_mcp_call *call, jb_error *err)
{
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_name(call, &run, err));
    JB_TRY(jb_durable_open(&run, JB_DURABLE_LOOK, NULL, err));
    JB_TRY(jb_durable_verify(&run, (jb_run_expect){ 0 }, err));
    JB_TRY(jb_durable_check_untampered(&run.record, err));
    jb_json_put(call->structured, "valid", jb_json_bool(call->arena, true));
    jb_mcp_add_text(call, "valid");
    return tell(call, &run, err);
}

static jb_status remove_run(jb_mcp_call *call, jb_error *err)
{
    JB_AUTO(jb_durable_drop) jb_durable run = unnamed(call);
    JB_TRY(read_name(call, &run, err));
    JB_TRY(jb_durable_remove(&run, err));
    jb_json_put(call->structured, "name", jb_json_text(call->arena, run.name));
    jb_mcp_add_text(call, jb_arena_format(call->arena, "removed %s", run.name));
    return jb_arena_check(call->arena, err);
}

static const char *describe_start(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    return jb_arena_format(
        arena,
        "Starts a durable run: a named /workspace whose files last from one durable_exec to the "
        "next, and beyond this session. Its name must begin with %s. It has the default grants and "
        "limits of the `run` tool, and `grants` adds to them as it does there. They hold for each "
        "exec, and cannot be changed later.",
        allowance->durable);
}

#define DESCRIBE(tool, text)                                                               \
    static const char *describe_##tool(jb_arena *arena, const jb_mcp_allowance *allowance) \
    {                                                                                      \
        (void)arena;                                                                       \
        (void)allowance;                                                                   \
        return text;                                                                       \
    }

// clang-format off
DESCRIBE(exec, "Runs a program in a durable run's /workspace, and returns what the `run` tool does. Files there last; processes and /tmp do not. To write a file, pass it as `stdin` to [\"tee\", PATH].")
DESCRIBE(suspend, "Puts a durable run's files away in a snapshot. At tier S5 that also stops a durable_exec that is running, and keeps its process. Parked time costs idle energy.")
DESCRIBE(resume, "Checks a suspended run's record and snapshot, and brings its files back. A process that was suspended goes on, and then this returns what durable_exec does.")
DESCRIBE(show, "Gives a durable run's state, total energy and last 50 events. Without a name it lists the runs.")
DESCRIBE(verify, "Checks a durable run's signed record from its start, and its snapshot. It fails unless both are valid.")
DESCRIBE(remove, "Deletes a durable run with its files, for good.")

static const char start_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": "^[A-Za-z0-9._-]{1,64}$"},
        "grants": {"type": "object", "description": "As for the run tool."}},
    "required": ["name"],
    "additionalProperties": false
});

static const char exec_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "argv": {"type": "array", "items": {"type": "string"}, "minItems": 1},
        "stdin": {"anyOf": [{"type": "string"},
                            {"type": "object", "properties": {"base64": {"type": "string"}}, "required": ["base64"]}]}},
    "required": ["name", "argv"],
    "additionalProperties": false
});

static const char name_schema[] = JB_JSON_SOURCE({
    "type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"], "additionalProperties": false
});

static const char resume_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "without_process": {"type": "boolean", "description": "Give up a suspended process, for good."}},
    "required": ["name"],
    "additionalProperties": false
});

static const char show_schema[] = JB_JSON_SOURCE({
    "type": "object", "properties": {"name": {"type": "string"}}, "additionalProperties": false
});

static const char ran_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "description": "As for the run tool.",
    "properties": {"error": {"type": "string"}, "head": {"type": "string", "description": "Of the run's record."},
                   "state": {"const": "suspended", "description": "Its process was stopped, and can go on."}},
    "anyOf": [{"required": ["outcome", "stdout", "stderr", "denials", "energy", "bundle", "head"]}, {"required": ["error"]}]
});

static const char resumed_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "description": "As for durable_show, or for durable_exec if a process went on.",
    "properties": {"error": {"type": "string"}, "head": {"type": "string"}, "state": {"type": "string"}},
    "anyOf": [{"required": ["name", "head"]}, {"required": ["outcome", "head"]}, {"required": ["error"]}]
});

static const char facts_schema[] = JB_JSON_SOURCE({
    "type": "object",
    "properties": {
        "error": {"type": "string"},
        "name": {"type": "string"},
        "names": {"type": "array", "items": {"type": "string"}},
        "state": {"type": "string", "enum": ["active", "running", "suspended"]},
        "head": {"type": "string"},
        "snapshot": {"type": "object"},
        "energy": {"type": "object", "description": "total_uj is executed_uj and idle_uj."},
        "segments": {"type": "array", "items": {"type": "object"}},
        "valid": {"type": "boolean"}},
    "anyOf": [{"required": ["name"]}, {"required": ["names"]}, {"required": ["error"]}]
});
// clang-format on

#define TOOL(tool, heading, input, output, function, only_reads)                  \
    const jb_mcp_tool jb_mcp_tool_durable_##tool = { .name = "durable_" #tool,    \
                                                     .title = (heading),          \
                                                     .input_schema = (input),     \
                                                     .output_schema = (output),   \
                                                     .read_only = (only_reads),   \
                                                     .is_offered = is_offered,    \
                                                     .describe = describe_##tool, \
                                                     .call = (function) }

TOOL(start, "Start a durable run", start_schema, facts_schema, start, false);
TOOL(exec, "Run a program in a durable run", exec_schema, ran_schema, execute, false);
TOOL(suspend, "Suspend a durable run", name_schema, facts_schema, suspend, false);
TOOL(resume, "Resume a durable run", resume_schema, resumed_schema, resume, false);
TOOL(show, "Show or list durable runs", show_schema, facts_schema, show, true);
TOOL(verify, "Verify a durable run", name_schema, facts_schema, verify, true);
TOOL(remove, "Remove a durable run", name_schema, facts_schema, remove_run, false);
