#include "service/talk.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/number.h"

void jb_talk_init(jb_talk *talk)
{
    *talk = (jb_talk){ .method = HTTP_GET };
    jb_message_init(&talk->message, HTTP_REQUEST);
}

static void forget_request(jb_talk *talk)
{
    jb_queue_drop(&talk->target);
    jb_queue_drop(&talk->headers);
    jb_queue_drop(&talk->body);
    talk->method = HTTP_GET;
    talk->whole = false;
}

void jb_talk_drop(jb_talk *talk)
{
    forget_request(talk);
    jb_message_drop(&talk->message);
    jb_queue_drop(&talk->in);
    jb_queue_drop(&talk->out);
}

static void take_head(jb_talk *talk)
{
    const jb_message *message = &talk->message;
    talk->method = (llhttp_method_t)message->parser.method;
    talk->takes_chunks = message->parser.http_minor;
    talk->last = !talk->takes_chunks || jb_message_is_last(message);
    jb_queue_add(&talk->target, jb_queue_bytes(&message->start));
    jb_queue_add(&talk->headers, jb_message_headers(message));
}

bool jb_talk_next(jb_talk *talk, size_t body_max)
{
    while (!talk->whole && !talk->over && jb_queue_len(&talk->in)) {
        jb_bytes input = jb_queue_bytes(&talk->in);
        jb_message_piece piece;
        jb_error err;
        if (jb_message_read(&talk->message, &input, &piece, &err) != JB_OK) {
            talk->last = true;
            jb_talk_refuse(talk, 400, "the request is not valid HTTP/1.1: %s", err.text);
            return false;
        }
        if (piece.head)
            take_head(talk);
        jb_queue_add(&talk->body, piece.body);
        jb_queue_skip(&talk->in, jb_queue_len(&talk->in) - input.len);
        if (jb_max(talk->message.length, jb_queue_len(&talk->body)) > body_max) {
            talk->last = true;
            jb_talk_refuse(talk, 413, "a body has at most %zu bytes", body_max);
            return false;
        }
        if (piece.head && !piece.end && talk->takes_chunks &&
            jb_headers_list(jb_queue_bytes(&talk->headers), "Expect", "100-continue"))
            jb_queue_add_text(&talk->out, "HTTP/1.1 100 Continue\r\n\r\n");
        if (piece.end)
            return talk->whole = !jb_talk_failed(talk);
    }
    return false;
}

void jb_talk_begin(jb_talk *talk, unsigned status)
{
    jb_queue_format(&talk->out, "HTTP/1.1 %u %s\r\n%s", status, status < 400 ? "OK" : "Error",
                    talk->last ? "Connection: close\r\n" : "");
}

void jb_talk_end(jb_talk *talk, const char *type, jb_bytes body)
{
    if (type)
        jb_queue_format(&talk->out, "Content-Type: %s\r\nContent-Length: %zu\r\n", type, body.len);
    jb_queue_add_text(&talk->out, "\r\n");
    if (talk->method != HTTP_HEAD)
        jb_queue_add(&talk->out, body);
    jb_talk_finish(talk);
}

void jb_talk_finish(jb_talk *talk)
{
    forget_request(talk);
    talk->over = talk->last;
}

void jb_talk_json(jb_talk *talk, jb_arena *arena, unsigned status, const jb_json *value)
{
    jb_buffer text = jb_buffer_in(arena);
    jb_error err;
    if (jb_jcs_append(&text, value, &err) == JB_OK)
        jb_buffer_add_byte(&text, '\n');
    else
        arena->failed = true;
    jb_talk_begin(talk, arena->failed ? 500 : status);
    jb_talk_end(talk, "application/json", arena->failed ? jb_str("") : jb_buffer_bytes(&text));
}

void jb_talk_refuse(jb_talk *talk, unsigned status, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_json *answer = jb_json_object(&arena);
    jb_json *error = jb_json_put(answer, "error", jb_json_object(&arena));
    jb_json_put(error, "code", jb_json_uint(&arena, status));
    jb_json_put(error, "message", jb_json_printable(&arena, text));
    jb_talk_json(talk, &arena, status, answer);
}

size_t jb_talk_bytes(const jb_talk *talk)
{
    return talk->in.capacity + talk->out.capacity + talk->target.capacity + talk->headers.capacity +
           talk->body.capacity + talk->message.start.capacity + talk->message.headers.capacity;
}

bool jb_talk_failed(const jb_talk *talk)
{
    return talk->in.failed || talk->out.failed || talk->target.failed || talk->headers.failed ||
           talk->body.failed;
}
