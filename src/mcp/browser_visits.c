/* The worker's side: checks a call, begins the visit if need be, and passes it to the driver. */
#include <sodium.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/number.h"
#include "codec/json_peek.h"
#include "codec/json_shape.h"
#include "core/origin.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "mcp/browser.h"

enum { TEXT_MAX_BYTES = 32768, ORIGINS_MAX = 256 };
enum { IDLE_S = 300, VISIT_S = 3600, OFFSET_MAX = 1 << 30 };

typedef struct {
    int process, channel;
} held_visit;

static const struct {
    const char *names[5];
    size_t count, required;
} arguments_of[] = {
    [JB_BROWSE_NAVIGATE] = { { "url", "visit", "origins", "idle_seconds", "challenge" }, 5, 1 },
    [JB_BROWSE_READ] = { { "visit", "element", "offset" }, 3, 1 },
    [JB_BROWSE_CLICK] = { { "visit", "element" }, 2, 2 },
    [JB_BROWSE_TYPE] = { { "visit", "element", "text", "submit" }, 4, 3 },
    [JB_BROWSE_SCREENSHOT] = { { "visit", "element" }, 2, 1 },
    [JB_BROWSE_END] = { { "visit" }, 1, 1 },
};

static jb_status check_argument(const jb_json *value, bool begins, jb_error *err)
{
    uint64_t number = 0;
    const char *text = NULL;
    if (jb_bytes_are(value->key, "submit"))
        return jb_json_expect(value, JB_JSON_BOOL, err);
    if (jb_bytes_are(value->key, "offset"))
        return jb_json_read_uint(value, OFFSET_MAX, &number, err);
    if (jb_bytes_are(value->key, "origins") || jb_bytes_are(value->key, "idle_seconds") ||
        jb_bytes_are(value->key, "challenge"))
        return begins ? JB_OK
                      : jb_json_refuse(value, err,
                                       "is fixed when a visit begins: drop it, or drop "
                                       "`visit` to begin another");
    JB_TRY(jb_json_read_text(value, &text, err));
    if (value->text.len > TEXT_MAX_BYTES)
        return jb_json_refuse(value, err, "is longer than %d bytes", TEXT_MAX_BYTES);
    return JB_OK;
}

static jb_status add_origin(const jb_mcp_call *call, const char *origin, jb_strings *origins,
                            jb_error *err)
{
    if (!jb_strings_has(&call->allowance->server.grants.browser.origins, origin))
        return jb_fail(err, JB_E_DENIED, "%s is more than this server allows: %s", origin,
                       jb_browse_remedy(call->arena, call->allowance, origin));
    jb_strings_add_once(call->arena, origins, origin);
    return JB_OK;
}

/* The URL's origin, and those that are listed. */
static jb_status read_origins(const jb_mcp_call *call, jb_strings *origins, jb_error *err)
{
    const char *origin = NULL;
    const jb_json *listed = jb_json_get(call->arguments, "origins");
    JB_TRY(jb_url_origin(call->arena, jb_json_peek_text(call->arguments, "url"), &origin, err));
    JB_TRY(add_origin(call, origin, origins, err));
    if (!listed)
        return JB_OK;
    JB_TRY(jb_json_expect(listed, JB_JSON_ARRAY, err));
    size_t count = 0;
    JB_JSON_EACH(item, listed) {
        if (++count > ORIGINS_MAX)
            return jb_json_refuse(listed, err, "has more than %d entries", ORIGINS_MAX);
        JB_TRY_IN(jb_json_read_text(item, &origin, err), err, "origins");
        JB_TRY_IN(jb_url_origin(call->arena, origin, &origin, err), err, "origins");
        JB_TRY(add_origin(call, origin, origins, err));
    }
    return JB_OK;
}

/* The default grants, with the limits that a browser needs where the server allows them. */
static jb_status plan_visit(const jb_mcp_call *call, jb_visit *visit, jb_error *err)
{
    jb_arena *arena = call->arena;
    const jb_json *idle = jb_json_get(call->arguments, "idle_seconds");
    const jb_json *challenge = jb_json_get(call->arguments, "challenge");
    jb_strings origins = { 0 };
    *visit = (jb_visit){ *call->allowance, .idle_s = IDLE_S };
    JB_TRY(read_origins(call, &origins, err));
    if (idle)
        JB_TRY(jb_json_read_uint(idle, VISIT_S, &visit->idle_s, err));
    if (visit->idle_s == 0)
        return jb_json_refuse(idle, err, "must be 1 or more");
    jb_grants *usual = &visit->allowance.usual.grants;
    usual->compute.wall_time_ms = usual->compute.cpu_time_ms = VISIT_S * UINT64_C(1000);
    usual->compute.memory_bytes = 2 * JB_GIB;
    usual->compute.energy_budget_uj = UINT64_C(100000000000);
    jb_json *grants = jb_json_object(arena);
    jb_json *browser = jb_json_put(grants, "browser", jb_json_object(arena));
    jb_json_put(browser, "enabled", jb_json_bool(arena, true));
    jb_json_put(browser, "headless", jb_json_bool(arena, true));
    jb_json_put(browser, "origins", jb_json_texts(arena, &origins));
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_mcp_request(arena, &visit->allowance, grants, &visit->request, err));
    visit->request.cwd = "/";
    return jb_mcp_read_challenge(challenge, &visit->request, err);
}

static void forget(held_visit *visit)
{
    jb_fd_drop(&visit->channel);
    jb_child_reap(&visit->process);
}

static jb_status begin_visit(const jb_mcp_call *call, jb_error *err)
{
    jb_visit visit;
    JB_TRY(plan_visit(call, &visit, err));
    if (*call->crowd)
        return jb_fail(err, JB_E_DENIED,
                       "%d visits may be open at once: call browser_end for one of %s",
                       JB_MCP_HOLDS_MAX, call->crowd);
    uint8_t drawn[sizeof visit.handle / 2];
    if (getrandom(drawn, sizeof drawn, 0) != sizeof drawn)
        return jb_fail_errno(err, "cannot draw a handle");
    sodium_bin2hex(visit.handle, sizeof visit.handle, drawn, sizeof drawn);
    JB_AUTO(jb_fd_drop) int ours = -1;
    JB_AUTO(jb_fd_drop) int theirs = -1;
    JB_TRY(jb_channel_pair(SOCK_STREAM, &ours, &theirs, err));
    held_visit *held = *call->state = malloc(sizeof *held);
    if (!held)
        return jb_fail_errno(err, "cannot keep a visit");
    *held = (held_visit){ -1, -1 };
    const int fds[JB_CHILD_FDS] = { -1, -1, STDERR_FILENO, theirs };
    JB_TRY(jb_child_start(fds, jb_browse_drive, &visit, &held->process, err));
    held->channel = jb_fd_take(&ours);
    memcpy(call->hold->handle, visit.handle, sizeof visit.handle);
    return JB_OK;
}

static jb_status expect_held(const jb_mcp_call *call, jb_error *err)
{
    const char *handle = jb_json_peek_text(call->arguments, "visit");
    if (*handle && strcmp(call->hold->handle, handle) == 0)
        return JB_OK;
    return jb_fail(err, JB_E_NOT_FOUND,
                   "there is no visit \"%.40s\", or it is over and in `joulebox log`: call "
                   "browser_navigate without `visit` to begin one",
                   handle);
}

/* A driver that has ended takes nothing, and has left its last answer. */
static void send_order(const jb_mcp_call *call, const held_visit *visit, jb_browse_action action,
                       jb_bytes arguments)
{
    jb_browse_order order = { arguments.len, action, call->revision };
    if (!jb_fd_write(visit->channel, jb_bytes_of(&order, sizeof order)) ||
        !jb_fd_write(visit->channel, arguments))
        shutdown(visit->channel, SHUT_WR);
}

static void await_answer(const jb_mcp_call *call, const held_visit *visit)
{
    struct pollfd waits[] = { { visit->channel, POLLIN, 0 }, { call->cancel_fd, POLLIN, 0 } };
    while (poll(waits, JB_COUNT(waits), -1) < 0)
        continue;
    if (!waits[0].revents)
        send_order(call, visit, JB_BROWSE_INTERRUPT, jb_str(""));
}

static jb_status take_answer(jb_mcp_call *call, const held_visit *visit, bool *last, jb_error *err)
{
    jb_browse_answer head;
    uint8_t *text = NULL;
    jb_json *body = NULL;
    if (recv(visit->channel, &head, sizeof head, MSG_WAITALL) != sizeof head ||
        !(text = jb_arena_raw(call->arena, head.len)) ||
        recv(visit->channel, text, head.len, MSG_WAITALL) != (ssize_t)head.len)
        return jb_fail(err, JB_E_SYSTEM, "the visit was lost: `joulebox log` has its evidence");
    JB_TRY(jb_json_parse(call->arena, jb_bytes_of(text, head.len), &body, err));
    call->content = jb_json_alias(call->arena, jb_json_get(body, "content"));
    call->structured = jb_json_alias(call->arena, jb_json_get(body, "structured"));
    call->failed = head.failed;
    call->hold->until_us = head.idle_at_us;
    *last = head.last;
    return JB_OK;
}

jb_status jb_browse(jb_mcp_call *call, jb_browse_action action, jb_error *err)
{
    const jb_json *found[JB_COUNT(arguments_of->names)];
    bool begins = !jb_json_get(call->arguments, "visit");
    JB_TRY(jb_json_members(call->arguments, arguments_of[action].names, arguments_of[action].count,
                           arguments_of[action].required, found, err));
    JB_JSON_EACH(value, call->arguments)
        JB_TRY(check_argument(value, begins, err));
    jb_bytes arguments = { 0 };
    JB_TRY(jb_jcs(call->arena, call->arguments, &arguments, err));
    JB_TRY(begins ? begin_visit(call, err) : expect_held(call, err));
    held_visit *visit = *call->state;
    send_order(call, visit, action, arguments);
    await_answer(call, visit);
    bool last = true;
    jb_status status = take_answer(call, visit, &last, err);
    if (last) {
        forget(visit);
        *call->hold = (jb_mcp_hold){ .until_us = 0 };
    }
    return status;
}

void jb_browse_close(void *state)
{
    forget(state);
    free(state);
}
