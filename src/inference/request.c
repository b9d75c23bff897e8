#include "inference/request.h"

#include <ctype.h>

#include "base/number.h"

static const struct {
    llhttp_method_t method;
    const char *path;
} api[] = {
    { HTTP_POST, "/v1/chat/completions" },
    { HTTP_POST, "/v1/completions" },
    { HTTP_POST, "/v1/embeddings" },
    { HTTP_GET, "/v1/models" },
};

/* The strict parser takes no floats, and the foreign one passes over what is nested deep, where a
 * URL could hide. Only texts matter here, so each number becomes a zero. */
static jb_bytes without_numbers(jb_arena *arena, jb_bytes json)
{
    jb_buffer copy = jb_buffer_in(arena);
    jb_buffer_reserve(&copy, json.len);
    bool in_text = false;
    bool escaped = false;
    bool in_number = false;
    for (size_t i = 0; i < json.len; i++) {
        uint8_t byte = json.data[i];
        if (in_number && (isdigit(byte) || (byte && strchr("+-.eE", byte))))
            continue;
        in_number = !in_text && (isdigit(byte) || byte == '-');
        jb_buffer_add_byte(&copy, in_number ? '0' : byte);
        in_text ^= byte == '"' && !escaped;
        escaped = in_text && byte == '\\' && !escaped;
    }
    return jb_buffer_bytes(&copy);
}

static bool ends_in(jb_bytes key, const char *word)
{
    size_t len = strlen(word);
    return key.len >= len && jb_header_word_is(jb_bytes_of(key.data + key.len - len, len), word);
}

/* `key` names the member that the value is, or is an item of. Base64 has no colon or dot,
 * and a fetcher may guess the scheme of an address without one. */
static bool points_elsewhere(jb_bytes key, const jb_json *value)
{
    if (value->kind == JB_JSON_TEXT) {
        jb_bytes text = value->text;
        if (text.len == 0 || (text.len >= 5 && memcmp(text.data, "data:", 5) == 0))
            return false;
        bool media = ends_in(key, "data") || ends_in(key, "image") || ends_in(key, "audio") ||
                     ends_in(key, "video");
        return ends_in(key, "url") ||
               (media && (memchr(text.data, ':', text.len) || memchr(text.data, '.', text.len)));
    }
    if (value->kind != JB_JSON_ARRAY && value->kind != JB_JSON_OBJECT)
        return false;
    JB_JSON_EACH(child, value)
        if (points_elsewhere(value->kind == JB_JSON_OBJECT ? child->key : key, child))
            return true;
    return false;
}

/* Whether the members at that path of names, through any lists, do. Some servers ignore case. */
static bool media_point_elsewhere(const jb_json *value, const char *const *path)
{
    if (!*path)
        return points_elsewhere(jb_str(""), value);
    if (value->kind != JB_JSON_ARRAY && value->kind != JB_JSON_OBJECT)
        return false;
    bool list = value->kind == JB_JSON_ARRAY;
    JB_JSON_EACH(child, value)
        if ((list || jb_header_word_is(child->key, *path)) &&
            media_point_elsewhere(child, path + !list))
            return true;
    return false;
}

/* A server downloads an image that a message names by URL, which would be egress without a grant.
 */
static jb_status check_body(jb_bytes body, jb_error *err)
{
    static const char *const contents[] = { "messages", "content", NULL };
    static const char *const inputs[] = { "input", NULL }; /* of embeddings */
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(8 * (size_t)JB_INFERENCE_BODY_MAX);
    jb_json *root = NULL;
    jb_bytes plain = without_numbers(&arena, body);
    JB_TRY(jb_arena_check(&arena, err));
    JB_TRY_IN(jb_json_parse(&arena, plain, &root, err), err, "the body is not valid JSON");
    if (root->kind != JB_JSON_OBJECT)
        return jb_fail(err, JB_E_MALFORMED, "the body must be a JSON object");
    if (media_point_elsewhere(root, contents) || media_point_elsewhere(root, inputs))
        return jb_fail(err, JB_E_DENIED,
                       "the model server may not fetch anything for a unit: put the file itself "
                       "into the message, as a data: URL");
    return JB_OK;
}

jb_status jb_inference_request_write(const jb_talk *talk, jb_queue *out, jb_error *err)
{
    size_t row = 0;
    while (row < JB_COUNT(api) && (talk->method != api[row].method ||
                                   !jb_bytes_are(jb_queue_bytes(&talk->target), api[row].path)))
        row++;
    if (row == JB_COUNT(api))
        return jb_fail(err, JB_E_DENIED,
                       "--inference serves only POST /v1/chat/completions, /v1/completions and "
                       "/v1/embeddings, and GET /v1/models");
    jb_bytes body = talk->method == HTTP_POST ? jb_queue_bytes(&talk->body) : jb_str("");
    if (talk->method == HTTP_POST)
        JB_TRY(check_body(body, err));
    jb_queue_format(out, "%s %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n",
                    llhttp_method_name(talk->method), api[row].path);
    if (body.len)
        jb_queue_format(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n", body.len);
    jb_queue_add_text(out, "\r\n");
    jb_queue_add(out, body);
    return out->failed ? jb_fail(err, JB_E_SYSTEM, "out of memory") : JB_OK;
}
