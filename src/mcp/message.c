#include "mcp/message.h"

#define META "io.modelcontextprotocol/"

static const char *const revision_names[JB_MCP_REVISIONS] = {
    [JB_MCP_2024_11_05] = "2024-11-05", [JB_MCP_2025_03_26] = "2025-03-26",
    [JB_MCP_2025_06_18] = "2025-06-18", [JB_MCP_2025_11_25] = "2025-11-25",
    [JB_MCP_2026_07_28] = "2026-07-28",
};

static const jb_json *member(const jb_json *object, const char *key, jb_json_kind kind)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == kind ? value : NULL;
}

/* An integer too large for us to hold is echoed as it was spelt. */
bool jb_mcp_is_id(const jb_json *value)
{
    if (value && value->kind == JB_JSON_RAW)
        return strspn((const char *)value->text.data, "-0123456789") == value->text.len;
    return value && (value->kind == JB_JSON_TEXT || value->kind == JB_JSON_INTEGER);
}

static jb_json *envelope(jb_arena *arena, const jb_json *id)
{
    jb_json *message = jb_json_object(arena);
    jb_json_put(message, "id", jb_json_alias(arena, id));
    jb_json_put(message, "jsonrpc", jb_json_text(arena, "2.0"));
    return message;
}

jb_json *jb_mcp_response(jb_arena *arena, const jb_json *id, jb_json *result)
{
    jb_json *message = envelope(arena, id);
    jb_json_put(message, "result", result);
    return message;
}

static jb_json *error_with(jb_arena *arena, const jb_json *id, int code, const char *text,
                           jb_json *data)
{
    jb_json *message = envelope(arena, id);
    jb_json *error = jb_json_put(message, "error", jb_json_object(arena));
    jb_json_put(error, "code",
                jb_json_alias(arena, &(jb_json){ .kind = JB_JSON_INTEGER, .integer = code }));
    jb_json_put(error, "data", data);
    jb_json_put(error, "message", jb_json_printable(arena, text));
    return message;
}

jb_json *jb_mcp_error(jb_arena *arena, const jb_json *id, int code, const char *text)
{
    return error_with(arena, id, code, text, NULL);
}

jb_json *jb_mcp_progress_note(jb_arena *arena, const jb_json *token, uint64_t progress,
                              const char *text)
{
    jb_json *message = envelope(arena, NULL);
    jb_json_put(message, "method", jb_json_text(arena, "notifications/progress"));
    jb_json *params = jb_json_put(message, "params", jb_json_object(arena));
    jb_json_put(params, "message", jb_json_printable(arena, text));
    jb_json_put(params, "progress", jb_json_uint(arena, progress));
    jb_json_put(params, "progressToken", jb_json_alias(arena, token));
    return message;
}

static jb_json *server_info(jb_arena *arena)
{
    jb_json *info = jb_json_object(arena);
    jb_json_put(info, "name", jb_json_text(arena, "joulebox"));
    jb_json_put(info, "version", jb_json_text(arena, JB_VERSION));
    return info;
}

/* The tools depend on the options that this very process was started with, so nothing is kept. */
jb_json *jb_mcp_result_finish(jb_arena *arena, jb_json *result, jb_mcp_revision revision,
                              bool cached)
{
    if (revision < JB_MCP_2026_07_28)
        return result;
    jb_json_put(result, "resultType", jb_json_text(arena, "complete"));
    jb_json_put(jb_json_put(result, "_meta", jb_json_object(arena)), META "serverInfo",
                server_info(arena));
    if (cached) {
        jb_json_put(result, "cacheScope", jb_json_text(arena, "private"));
        jb_json_put(result, "ttlMs", jb_json_uint(arena, 0));
    }
    return result;
}

static jb_json *revisions_json(jb_arena *arena)
{
    jb_json *list = jb_json_array(arena);
    for (int i = JB_MCP_REVISIONS - 1; i > JB_MCP_NO_REVISION; i--)
        jb_json_append(list, jb_json_text(arena, revision_names[i]));
    return list;
}

static jb_mcp_revision revision_named(const jb_json *name)
{
    int index = jb_name_index(revision_names, JB_MCP_REVISIONS, name->text);
    return index < 0 ? JB_MCP_NO_REVISION : (jb_mcp_revision)index;
}

static jb_json *introduction(jb_arena *arena)
{
    jb_json *result = jb_json_object(arena);
    jb_json_put(jb_json_put(result, "capabilities", jb_json_object(arena)), "tools",
                jb_json_object(arena));
    jb_json_put(result, "instructions",
                jb_json_text(arena,
                             "Runs code in a sandbox that has only the access that each call "
                             "names. Every run returns signed evidence of what ran, under "
                             "which limits and at what cost in energy."));
    return result;
}

static jb_mcp_message answer(const jb_json *response)
{
    return (jb_mcp_message){ .action = JB_MCP_ANSWER, .answer = response };
}

static jb_mcp_message refuse(jb_arena *arena, const jb_json *id, int code, const char *text)
{
    return answer(jb_mcp_error(arena, id, code, text));
}

static jb_mcp_message initialize(jb_arena *arena, const jb_json *id, const jb_json *params,
                                 jb_mcp_revision *agreed)
{
    const jb_json *asked = member(params, "protocolVersion", JB_JSON_TEXT);
    if (!asked)
        return refuse(arena, id, JB_RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
    *agreed = revision_named(asked);
    if (!*agreed || *agreed > JB_MCP_2025_11_25)
        *agreed = JB_MCP_2025_11_25;
    jb_json *result = introduction(arena);
    jb_json_put(result, "protocolVersion", jb_json_text(arena, revision_names[*agreed]));
    jb_json_put(result, "serverInfo", server_info(arena));
    return answer(jb_mcp_response(arena, id, result));
}

static jb_mcp_message discover(jb_arena *arena, const jb_json *id)
{
    jb_json *result = introduction(arena);
    jb_json_put(result, "supportedVersions", revisions_json(arena));
    return answer(
        jb_mcp_response(arena, id, jb_mcp_result_finish(arena, result, JB_MCP_2026_07_28, true)));
}

static jb_mcp_message call(jb_arena *arena, jb_mcp_message message, const jb_json *params)
{
    const jb_json *name = member(params, "name", JB_JSON_TEXT);
    const jb_json *arguments = jb_json_get(params, "arguments");
    const jb_json *token = jb_json_get(jb_json_get(params, "_meta"), "progressToken");
    if (!arguments || arguments->kind == JB_JSON_NULL)
        arguments = jb_json_object(arena);
    if (!name || memchr(name->text.data, 0, name->text.len) || !arguments ||
        arguments->kind != JB_JSON_OBJECT)
        return refuse(arena, message.id, JB_RPC_INVALID_PARAMS,
                      "tools/call takes a tool's name, and its arguments as an object");
    message.action = JB_MCP_CALL_TOOL;
    message.tool = (const char *)name->text.data;
    message.arguments = arguments;
    message.progress_token = jb_mcp_is_id(token) ? token : NULL;
    return message;
}

/* A request that names its revision is served by itself. The error, or NULL. */
static const jb_json *read_stateless(jb_arena *arena, const jb_json *meta, jb_mcp_message *message)
{
    const jb_json *named = member(meta, META "protocolVersion", JB_JSON_TEXT);
    if (named && !(message->revision = revision_named(named))) {
        jb_json *data = jb_json_object(arena);
        jb_json_put(data, "requested", jb_json_alias(arena, named));
        jb_json_put(data, "supported", revisions_json(arena));
        return error_with(arena, message->id, JB_RPC_UNSUPPORTED_VERSION,
                          "unsupported protocol version", data);
    }
    if (named && member(meta, META "clientCapabilities", JB_JSON_OBJECT))
        return NULL;
    return jb_mcp_error(arena, message->id, JB_RPC_INVALID_PARAMS,
                        "_meta needs " META "protocolVersion as a string and " META
                        "clientCapabilities as an object");
}

static jb_mcp_message read_request(jb_arena *arena, const jb_json *id, jb_bytes method,
                                   const jb_json *params, jb_mcp_revision *agreed)
{
    if (jb_bytes_are(method, "initialize"))
        return initialize(arena, id, params, agreed);
    jb_mcp_message message = { .id = id, .revision = *agreed };
    const jb_json *meta = jb_json_get(params, "_meta");
    const jb_json *error =
        jb_json_get(meta, META "protocolVersion") ? read_stateless(arena, meta, &message) : NULL;
    if (error)
        return answer(error);
    if (jb_bytes_are(method, "server/discover"))
        return discover(arena, id);
    if (jb_bytes_are(method, "ping") && message.revision < JB_MCP_2026_07_28)
        return answer(jb_mcp_response(arena, id, jb_json_object(arena)));
    bool lists = jb_bytes_are(method, "tools/list");
    if (!lists && !jb_bytes_are(method, "tools/call"))
        return refuse(arena, id, JB_RPC_NO_SUCH_METHOD,
                      jb_arena_format(arena, "there is no method \"%.100s\"", method.data));
    if (!message.revision)
        return refuse(arena, id, JB_RPC_INVALID_PARAMS,
                      "send initialize first, or give _meta " META "protocolVersion");
    if (lists && member(params, "cursor", JB_JSON_TEXT))
        return refuse(arena, id, JB_RPC_INVALID_PARAMS, "there is one page of tools: drop cursor");
    message.action = JB_MCP_LIST_TOOLS;
    return lists ? message : call(arena, message, params);
}

jb_mcp_message jb_mcp_message_read(jb_arena *arena, const jb_json *value, jb_mcp_revision *agreed)
{
    const jb_json *version = member(value, "jsonrpc", JB_JSON_TEXT);
    const jb_json *method = member(value, "method", JB_JSON_TEXT);
    const jb_json *id = jb_json_get(value, "id");
    const jb_json *params = jb_json_get(value, "params");
    /* We send no requests, but to answer a response could start an endless exchange. */
    if (!method && (jb_json_get(value, "result") || jb_json_get(value, "error")))
        return (jb_mcp_message){ 0 };
    if (method && !id) {
        const jb_json *cancelled = jb_json_get(params, "requestId");
        bool cancels =
            jb_bytes_are(method->text, "notifications/cancelled") && jb_mcp_is_id(cancelled);
        return (jb_mcp_message){ .action = cancels ? JB_MCP_CANCEL : JB_MCP_IGNORE,
                                 .id = cancelled };
    }
    if (!method || !version || !jb_bytes_are(version->text, "2.0") || !jb_mcp_is_id(id))
        return refuse(arena, jb_mcp_is_id(id) ? id : NULL, JB_RPC_INVALID_REQUEST,
                      "a request is an object with \"jsonrpc\": \"2.0\", a method, and an id that "
                      "is a string or an integer");
    if (params && params->kind != JB_JSON_OBJECT && params->kind != JB_JSON_NULL)
        return refuse(arena, id, JB_RPC_INVALID_PARAMS, "params must be an object");
    return read_request(arena, id, method->text, params, agreed);
}
