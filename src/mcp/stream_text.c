#include "mcp/stream_text.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "mcp/tool.h"

enum { BRIEF_HEAD_BYTES = 4000, BRIEF_TAIL_BYTES = 2000, REPLACEMENT = 0xfffd };

static jb_bytes whole_of(jb_arena *arena, const jb_capture *stream)
{
    if (!jb_capture_tail(stream).len)
        return jb_capture_head(stream);
    jb_buffer whole = jb_buffer_in(arena);
    jb_buffer_add(&whole, jb_capture_head(stream));
    jb_buffer_add(&whole, jb_capture_tail(stream));
    return jb_buffer_bytes(&whole);
}

jb_bytes jb_mcp_stream_end(jb_arena *arena, const jb_capture *stream, size_t most)
{
    jb_bytes end = jb_capture_dropped(stream) ? jb_capture_tail(stream) : whole_of(arena, stream);
    return end.len > most ? jb_bytes_of(end.data + end.len - most, most) : end;
}

/* With `tame`, so are the characters that could steer a terminal, but for line ends and tabs. */
static void add_replacing_strays(jb_buffer *text, jb_bytes bytes, bool tame)
{
    for (size_t at = 0; at < bytes.len;) {
        uint32_t code = 0;
        size_t len = jb_utf8_decode(jb_bytes_of(bytes.data + at, bytes.len - at), &code);
        bool steers = tame && jb_text_steers_terminal(code) && code != '\n' && code != '\t';
        if (!(steers && code == '\r' && at + 1 < bytes.len && bytes.data[at + 1] == '\n'))
            jb_utf8_encode(text, len && !steers ? code : REPLACEMENT);
        at += jb_max(len, 1);
    }
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The two ends, each cut where a character does, around a line that says what is between them. */
static void add_ends(jb_buffer *text, jb_bytes head, jb_bytes tail, uint64_t total_bytes, bool tame)
{
    for (int i = 0; i < 4 && head.len && head.data[head.len - 1] >= 0x80; i++)
        if (!continues_character(head.data[--head.len]))
            break;
    for (int i = 0; i < 3 && tail.len && continues_character(tail.data[0]); i++)
        tail = jb_bytes_of(tail.data + 1, tail.len - 1);
    add_replacing_strays(text, head, tame);
    jb_buffer_add_text(text, jb_arena_format(text->arena, "\n[... %" PRIu64 " bytes omitted ...]\n",
                                             total_bytes - head.len - tail.len));
    add_replacing_strays(text, tail, tame);
}

void jb_mcp_stream_put(jb_arena *arena, jb_json *object, const char *name, const jb_capture *stream)
{
    jb_buffer text = jb_buffer_in(arena);
    if (jb_capture_dropped(stream)) {
        add_ends(&text, jb_capture_head(stream), jb_capture_tail(stream), stream->total_bytes,
                 false);
    } else {
        jb_bytes whole = whole_of(arena, stream);
        add_replacing_strays(&text, whole, false);
        if (!jb_utf8_valid(whole))
            jb_json_put(object, jb_arena_format(arena, "%s_base64", name),
                        jb_json_text(arena, jb_base64(arena, whole)));
    }
    jb_json *value = jb_json_put(object, name, jb_json_text(arena, jb_buffer_text(&text)));
    if (value)
        value->text.len = text.len; /* it may hold zeros */
    jb_json_put(object, jb_arena_format(arena, "%s_bytes", name),
                jb_json_uint(arena, stream->total_bytes));
}

static bool looks_binary(jb_bytes bytes)
{
    size_t odd = 0;
    for (size_t at = 0, len = 0; at < bytes.len; at += jb_max(len, 1)) {
        uint32_t code = 0;
        len = jb_utf8_decode(jb_bytes_of(bytes.data + at, bytes.len - at), &code);
        odd += !len || code < '\a';
    }
    return odd > 16 && odd > bytes.len / 8;
}

void jb_mcp_stream_brief(jb_buffer *text, const char *name, const jb_capture *stream)
{
    jb_arena *arena = text->arena;
    if (!stream->total_bytes)
        return;
    bool cut = stream->total_bytes > BRIEF_HEAD_BYTES + BRIEF_TAIL_BYTES;
    jb_bytes head = cut ? jb_capture_head(stream) : whole_of(arena, stream);
    head.len = cut ? jb_min(head.len, BRIEF_HEAD_BYTES) : head.len;
    if (text->len && text->data[text->len - 1] != '\n')
        jb_buffer_add_byte(text, '\n');
    jb_buffer_add_text(text, jb_arena_format(arena, "--- %s ---\n", name));
    if (looks_binary(head))
        jb_buffer_add_text(text, jb_arena_format(arena, "[%" PRIu64 " bytes that are not text]\n",
                                                 stream->total_bytes));
    else if (cut)
        add_ends(text, head, jb_mcp_stream_end(arena, stream, BRIEF_TAIL_BYTES),
                 stream->total_bytes, true);
    else
        add_replacing_strays(text, head, true);
}
