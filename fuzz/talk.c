/* However a unit's bytes are cut up, the store is asked only for valid keys, and what it gets back
 * is HTTP with one final answer to each request. The first byte is the size of the pieces. */
#include "fuzz.h"
#include "kv/request.h"

enum { BODY_MAX = 64 };

static bool is_conditional(const jb_talk *talk)
{
    jb_bytes rest = jb_queue_bytes(&talk->headers);
    for (jb_header header; jb_header_next(&rest, &header);)
        if (jb_header_is(header, "If-Match") || jb_header_is(header, "If-None-Match"))
            return true;
    return false;
}

static void answer(jb_arena *arena, jb_talk *talk)
{
    jb_kv_request request;
    jb_error err;
    REQUIRE(jb_queue_len(&talk->body) <= BODY_MAX);
    bool changes = talk->method == HTTP_PUT || talk->method == HTTP_DELETE;
    bool conditional = is_conditional(talk);
    talk->method = talk->method == HTTP_HEAD ? HTTP_GET : talk->method; /* so all have bodies */
    if (jb_kv_request_read(arena, talk, &request, &err) != JB_OK) {
        jb_talk_refuse(talk, 404, "%s", err.text);
        return;
    }
    REQUIRE(request.verb == JB_KV_LIST || jb_kv_check_key(jb_str(request.key), &err) == JB_OK);
    REQUIRE(jb_kv_check_prefix(jb_str(request.key), &err) == JB_OK);
    REQUIRE(request.limit >= 1 && request.limit <= JB_KV_PAGE_MAX);
    REQUIRE(changes == (request.verb == JB_KV_PUT || request.verb == JB_KV_DELETE));
    REQUIRE((request.condition.kind != JB_KV_ALWAYS) == (changes && conditional));
    jb_talk_refuse(talk, 404, "%s", request.key);
}

static size_t count_answers(jb_bytes said)
{
    JB_AUTO(jb_message_drop) jb_message message;
    jb_message_init(&message, HTTP_RESPONSE);
    size_t count = 0;
    while (said.len) {
        jb_message_piece piece;
        jb_error err;
        REQUIRE(jb_message_read(&message, &said, &piece, &err) == JB_OK);
        count += piece.end && message.parser.status_code == 404;
    }
    return count;
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    JB_AUTO(jb_talk_drop) jb_talk talk;
    jb_talk_init(&talk);
    size_t requests = 0;
    for (size_t at = 1, size; at < input.len; at += size) {
        size = jb_min(input.data[0] + 1U, input.len - at);
        jb_queue_add(&talk.in, jb_bytes_of(input.data + at, size));
        for (; jb_talk_next(&talk, BODY_MAX); requests++)
            answer(arena, &talk);
    }
    REQUIRE(count_answers(jb_queue_bytes(&talk.out)) == requests);
}
