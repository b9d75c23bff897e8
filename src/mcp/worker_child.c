/* A worker's own side. */
#include <signal.h>
#include <sys/socket.h>

#include "base/number.h"
#include "base/text.h"
#include "host/child.h"
#include "host/file.h"
#include "mcp/worker.h"

#define ARENA_CAP_BYTES JB_GIB

/* Exactly so much, so that a cancellation that follows stays there to be noticed. */
static bool receive(void *into, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t got = recv(JB_CHILD_CHANNEL, (uint8_t *)into + at, len - at, MSG_WAITALL);
        if (got <= 0)
            return false;
        at += (size_t)got;
    }
    return true;
}

static bool send_frame(const jb_mcp_call *call, jb_mcp_frame_kind kind, jb_bytes body)
{
    jb_arena *arena = call->arena;
    jb_mcp_frame frame = { .kind = kind, .len = body.len, .hold = *call->hold };
    jb_buffer whole = jb_buffer_in(arena);
    jb_buffer_reserve(&whole, sizeof frame + body.len);
    jb_buffer_add(&whole, jb_bytes_of(&frame, sizeof frame));
    jb_buffer_add(&whole, body);
    return !arena->failed && jb_fd_write(JB_CHILD_CHANNEL, jb_buffer_bytes(&whole));
}

void jb_mcp_progress(const jb_mcp_call *call, const char *text)
{
    send_frame(call, JB_FRAME_PROGRESS, jb_str(text));
}

/* Some models write null for every argument that they do not use. */
static jb_status read_arguments(jb_mcp_call *call, jb_bytes text, jb_error *err)
{
    jb_json *all = NULL;
    JB_TRY(jb_json_parse_foreign(call->arena, text, &all, err));
    jb_json *given = jb_json_object(call->arena);
    JB_JSON_EACH(member, all)
        if (member->kind != JB_JSON_NULL)
            jb_json_append(given, jb_json_alias(call->arena, member));
    call->arguments = given;
    return jb_arena_check(call->arena, err);
}

static void begin_result(jb_mcp_call *call)
{
    call->content = jb_json_array(call->arena);
    call->structured = jb_json_object(call->arena);
}

static jb_status write_result(const jb_mcp_call *call, jb_bytes *out, jb_error *err)
{
    jb_arena *arena = call->arena;
    jb_json *result = jb_json_object(arena);
    jb_json_put(result, "content", call->content);
    jb_json_put(result, "isError", jb_json_bool(arena, call->failed));
    jb_json_put(result, "structuredContent", call->structured);
    return jb_jcs(arena, jb_mcp_result_finish(arena, result, call->revision, false), out, err);
}

static jb_status try_call(jb_mcp_call *call, const jb_mcp_tool *tool, jb_bytes arguments,
                          jb_bytes *out, jb_error *err)
{
    begin_result(call);
    JB_TRY(read_arguments(call, arguments, err));
    JB_TRY(tool->call(call, err));
    return write_result(call, out, err);
}

static bool serve(const jb_mcp_allowance *allowance, const jb_mcp_frame *frame, void **state,
                  jb_mcp_hold *hold)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    jb_mcp_call call = { .arena = &arena,
                         .allowance = allowance,
                         .revision = frame->revision,
                         .cancel_fd = JB_CHILD_CHANNEL,
                         .state = state,
                         .hold = hold,
                         .crowd = frame->crowd };
    jb_error err;
    jb_bytes result = { 0 };
    uint8_t *arguments = jb_arena_raw(&arena, frame->len);
    if (!arguments || !receive(arguments, frame->len))
        return false;
    if (try_call(&call, frame->tool, jb_bytes_of(arguments, frame->len), &result, &err) != JB_OK) {
        jb_arena_drop(&arena); /* it may be what failed */
        const char *text = jb_text_printable_in(&arena, err.text);
        begin_result(&call);
        jb_mcp_add_text(&call, text);
        jb_json_put(call.structured, "error", jb_json_text(&arena, text));
        call.failed = true;
        if (write_result(&call, &result, &err) != JB_OK)
            return false;
    }
    return send_frame(&call, JB_FRAME_RESULT, result);
}

int jb_mcp_worker_serve(void *allowance)
{
    /* It ends when its channel does, and so only once its job is sealed. */
    jb_child_stay();
    void *state = NULL;
    jb_mcp_hold hold = { .until_us = 0 };
    void (*close_state)(void *) = NULL;
    for (jb_mcp_frame frame; receive(&frame, sizeof frame);) {
        if (frame.kind != JB_FRAME_CALL)
            continue;
        close_state = frame.tool->close ? frame.tool->close : close_state;
        if (!serve(allowance, &frame, &state, &hold))
            break;
    }
    if (state && close_state)
        close_state(state);
    return 0;
}
