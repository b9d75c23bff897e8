#include "mcp/tool.h"

#include <sodium.h>

#include "codec/encoding.h"
#include "codec/json_shape.h"

static const jb_mcp_tool *const tools[] = {
    &jb_mcp_tool_run,
    &jb_mcp_tool_verify,
    &jb_mcp_tool_verify_eat,
    &jb_mcp_tool_build,
    &jb_mcp_tool_browser_navigate,
    &jb_mcp_tool_browser_read,
    &jb_mcp_tool_browser_click,
    &jb_mcp_tool_browser_type,
    &jb_mcp_tool_browser_screenshot,
    &jb_mcp_tool_browser_end,
    &jb_mcp_tool_durable_start,
    &jb_mcp_tool_durable_exec,
    &jb_mcp_tool_durable_suspend,
    &jb_mcp_tool_durable_resume,
    &jb_mcp_tool_durable_show,
    &jb_mcp_tool_durable_verify,
    &jb_mcp_tool_durable_remove,
};

static bool is_offered(const jb_mcp_tool *tool, const jb_mcp_allowance *allowance)
{
    return !tool->is_offered || tool->is_offered(allowance);
}

const jb_mcp_tool *jb_mcp_tool_named(const jb_mcp_allowance *allowance, const char *name)
{
    for (size_t i = 0; i < JB_COUNT(tools); i++)
        if (strcmp(tools[i]->name, name) == 0 && is_offered(tools[i], allowance))
            return tools[i];
    return NULL;
}

jb_json *jb_mcp_tools_json(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    jb_json *list = jb_json_array(arena);
    for (size_t i = 0; i < JB_COUNT(tools); i++) {
        const jb_mcp_tool *tool = tools[i];
        if (!is_offered(tool, allowance))
            continue;
        jb_json *item = jb_json_append(list, jb_json_object(arena));
        jb_json_put(item, "name", jb_json_text(arena, tool->name));
        jb_json_put(item, "title", jb_json_text(arena, tool->title));
        jb_json_put(item, "description", jb_json_text(arena, tool->describe(arena, allowance)));
        jb_json_put(item, "inputSchema", jb_json_raw(arena, jb_str(tool->input_schema)));
        jb_json_put(item, "outputSchema", jb_json_raw(arena, jb_str(tool->output_schema)));
        jb_json_put(jb_json_put(item, "annotations", jb_json_object(arena)), "readOnlyHint",
                    jb_json_bool(arena, tool->read_only));
    }
    return list;
}

static jb_json *add_content(jb_mcp_call *call, const char *type)
{
    jb_json *block = jb_json_append(call->content, jb_json_object(call->arena));
    jb_json_put(block, "type", jb_json_text(call->arena, type));
    return block;
}

void jb_mcp_add_text(jb_mcp_call *call, const char *text)
{
    jb_json_put(add_content(call, "text"), "text", jb_json_text(call->arena, text));
}

void jb_mcp_add_image(jb_mcp_call *call, const char *mime_type, jb_bytes image)
{
    jb_json *block = add_content(call, "image");
    jb_json_put(block, "mimeType", jb_json_text(call->arena, mime_type));
    jb_json_put(block, "data", jb_json_text(call->arena, jb_base64(call->arena, image)));
}

jb_status jb_mcp_read_hex32(const jb_json *value, uint8_t out[32], jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    if (value->text.len != 64 ||
        sodium_hex2bin(out, 32, (const char *)value->text.data, 64, NULL, NULL, NULL) != 0)
        return jb_json_refuse(value, err, "must be 32 bytes as 64 hex digits");
    return JB_OK;
}

jb_status jb_mcp_read_challenge(const jb_json *value, jb_request *request, jb_error *err)
{
    request->challenged = value != NULL;
    return value ? jb_mcp_read_hex32(value, request->challenge, err) : JB_OK;
}

jb_status jb_mcp_read_base64(jb_arena *arena, const jb_json *value, jb_bytes *out, jb_error *err)
{
    static const int variants[] = {
        sodium_base64_VARIANT_ORIGINAL,
        sodium_base64_VARIANT_ORIGINAL_NO_PADDING,
        sodium_base64_VARIANT_URLSAFE,
        sodium_base64_VARIANT_URLSAFE_NO_PADDING,
    };
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    size_t room = value->text.len / 4 * 3 + 3;
    uint8_t *bytes = jb_arena_raw(arena, room);
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0, len = 0; i < JB_COUNT(variants); i++) {
        if (sodium_base642bin(bytes, room, (const char *)value->text.data, value->text.len, " \r\n",
                              &len, NULL, variants[i]) == 0) {
            *out = jb_bytes_of(bytes, len);
            return JB_OK;
        }
    }
    return jb_json_refuse(value, err, "is not base64");
}
