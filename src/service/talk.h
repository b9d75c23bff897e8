/* One client's conversation with a service: whole requests in, one answer each out. It has no I/O,
 * so that a fuzzer can drive it. */
#pragma once

#include "codec/json.h"
#include "tls/message.h"

typedef struct {
    jb_message message;
    jb_queue in, out;

    /* The request, from its head until it is finished. */
    llhttp_method_t method;
    jb_queue target, headers, body;
    bool takes_chunks; /* the client speaks HTTP/1.1 */
    bool whole;        /* it has been read, and waits for its answer */

    bool last; /* no request follows this one */
    bool over; /* `out` has all that is left to say */
} jb_talk;

/* The talk must stay where it is. */
void jb_talk_init(jb_talk *talk);
void jb_talk_drop(jb_talk *talk);

/* Reads from `in`. True when a request has just become whole. One that is malformed, or whose body
 * is longer than `body_max`, is refused here, and the talk is over. */
bool jb_talk_next(jb_talk *talk, size_t body_max);

/* An answer is jb_talk_begin, any fields, and then jb_talk_end with a body, or whatever the caller
 * adds to `out` and jb_talk_finish. */
void jb_talk_begin(jb_talk *talk, unsigned status);
void jb_talk_end(jb_talk *talk, const char *type, jb_bytes body); /* with no type, no body */
void jb_talk_finish(jb_talk *talk);

/* Whole answers. A refusal is {"error": {"code", "message"}}, which OpenAI's clients can show. */
void jb_talk_json(jb_talk *talk, jb_arena *arena, unsigned status, const jb_json *value);
JB_PRINTF(3) void jb_talk_refuse(jb_talk *talk, unsigned status, const char *format, ...);

/* The memory that it holds, and whether that ran short, which spoils it. */
size_t jb_talk_bytes(const jb_talk *talk);
bool jb_talk_failed(const jb_talk *talk);
