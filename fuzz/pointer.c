/* The library's JSON Pointers. The first line is one, and the rest a document. Each of the
 * document's own parts is found by the pointer that is written for it. */
#include "api/common.h"
#include "base/text.h"
#include "fuzz.h"

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
static void require_found(jb_api_document *document, const jb_json *value, const char *pointer)
{
    const char *part = jb_api_document_part(document, pointer);
    REQUIRE(part &&
            (value->kind == JB_JSON_TEXT ? part == (const char *)value->text.data
                                         : jb_bytes_are(jcs(document->arena, value), part)));
    if (value->kind != JB_JSON_ARRAY && value->kind != JB_JSON_OBJECT)
        return;
    size_t index = 0;
    JB_JSON_EACH(child, value) {
        jb_bytes key = value->kind == JB_JSON_OBJECT
                           ? child->key
                           : jb_str(jb_arena_format(document->arena, "%zu", index++));
        jb_buffer path = jb_buffer_in(document->arena);
        jb_buffer_add_text(&path, pointer);
        jb_buffer_add_byte(&path, '/');
        for (const uint8_t *c = key.data; c < key.data + key.len; c++)
            jb_buffer_add(&path, *c == '~'   ? jb_str("~0")
                                 : *c == '/' ? jb_str("~1")
                                             : jb_bytes_of(c, 1));
        if (!memchr(key.data, '\0', key.len))
            require_found(document, child, jb_buffer_text(&path));
    }
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_bytes line = { 0 };
    jb_json *root = NULL;
    if (!jb_text_split(&input, '\n', &line) ||
        jb_json_parse(arena, input, &root, &(jb_error){ 0 }) != JB_OK)
        return;
    jb_api_document document = { .arena = arena, .root = root };
    const char *pointer = jb_arena_text(arena, line);
    REQUIRE(!jb_api_document_part(&document, pointer) || !*pointer || *pointer == '/');
    require_found(&document, root, "");
}
