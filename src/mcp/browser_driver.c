#include <signal.h>
#include <sys/socket.h>

#include "base/number.h"
#include "codec/json_peek.h"
#include "core/origin.h"
#include "host/child.h"
#include "host/clock.h"
#include "host/file.h"
#include "mcp/browser.h"

#define ARENA_CAP_BYTES (256 * JB_MIB)

typedef struct {
    jb_visit *visit;
    jb_arena *arena; /* lasts for the visit */
    jb_transcript transcript;
    jb_devtools *devtools;
    jb_page page;
    jb_mcp_revision revision; /* of the last call */
    uint64_t idle_at_us;
} driver;

static bool receive(void *into, size_t len)
{
    return len == 0 || recv(JB_CHILD_CHANNEL, into, len, MSG_WAITALL) == (ssize_t)len;
}

static jb_mcp_call begin_call(const driver *d, jb_arena *arena)
{
    return (jb_mcp_call){ arena, &d->visit->allowance, .revision = d->revision,
                          .content = jb_json_array(arena), .structured = jb_json_object(arena) };
}

static bool answer(driver *d, const jb_mcp_call *call, bool last)
{
    jb_json *body = jb_json_object(call->arena);
    jb_json_put(body, "content", call->content);
    jb_json_put(body, "structured", call->structured);
    jb_bytes text = { 0 };
    jb_error ignored;
    jb_browse_answer head;
    memset(&head, 0, sizeof head); /* the padding too */
    if (jb_jcs(call->arena, body, &text, &ignored) != JB_OK)
        return false;
    head.len = text.len;
    head.idle_at_us = d->idle_at_us = jb_steady_us() + d->visit->idle_s * 1000000;
    head.failed = call->failed;
    head.last = last;
    return jb_fd_write(JB_CHILD_CHANNEL, jb_bytes_of(&head, sizeof head)) &&
           jb_fd_write(JB_CHILD_CHANNEL, text);
}

/* The boundary would stop it too, but could not say what to ask for until the visit is over. */
static jb_status navigate(driver *d, jb_arena *arena, const char *url, jb_error *err)
{
    const char *origin = NULL;
    JB_TRY(jb_url_origin(arena, url, &origin, err));
    if (jb_strings_has(d->page.origins, origin))
        return jb_page_navigate(&d->page, arena, url, err);
    jb_page_note_failure(&d->page, url);
    return jb_fail(err, JB_E_DENIED, "%s is not an origin of this visit, so the page is as it was",
                   origin);
}

static jb_status screenshot(driver *d, jb_mcp_call *call, const char *element, jb_error *err)
{
    static const uint8_t signature[] = { 0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n' };
    const jb_json *encoded = NULL;
    jb_bytes picture = { 0 };
    JB_TRY(jb_page_screenshot(&d->page, call->arena, element, &encoded, err));
    JB_TRY_IN(jb_mcp_read_base64(call->arena, encoded, &picture, err), err,
              "the browser's picture");
    if (picture.len < sizeof signature || memcmp(picture.data, signature, sizeof signature) != 0)
        return jb_fail(err, JB_E_MALFORMED, "the browser's picture is no PNG");
    jb_browse_result(call, d->visit, &d->page, NULL, 0, NULL);
    jb_mcp_add_image(call, "image/png", picture);
    return JB_OK;
}

static jb_status act(driver *d, jb_mcp_call *call, jb_browse_action action, jb_error *err)
{
    jb_arena *arena = call->arena;
    const jb_json *arguments = call->arguments;
    const jb_json *from = jb_json_get(arguments, "offset");
    const jb_json *submit = jb_json_get(arguments, "submit");
    const char *element =
        jb_json_get(arguments, "element") ? jb_json_peek_text(arguments, "element") : NULL;
    uint64_t offset = from ? (uint64_t)from->integer : 0;
    bool reads = action == JB_BROWSE_READ;
    if (action == JB_BROWSE_SCREENSHOT)
        return screenshot(d, call, element, err);
    if (action == JB_BROWSE_NAVIGATE)
        JB_TRY(navigate(d, arena, jb_json_peek_text(arguments, "url"), err));
    else if (action == JB_BROWSE_CLICK)
        JB_TRY(jb_page_click(&d->page, arena, element, err));
    else if (action == JB_BROWSE_TYPE)
        JB_TRY(jb_page_type(&d->page, arena, element, jb_json_peek_text(arguments, "text"),
                            submit && submit->boolean, err));
    jb_page_view view;
    JB_TRY(jb_page_read(&d->page, arena, reads ? element : NULL, offset, !reads, &view, err));
    jb_browse_result(call, d->visit, &d->page, &view, offset, NULL);
    return JB_OK;
}

typedef enum { GOES_ON, WAS_ENDED, BROKE_OFF } turn;

/* The first order waits in the channel, where it would cut every wait short, so the browser's tab
 * is taken only once it has been read. An order that breaks off is answered by the evidence. */
static turn serve_order(driver *d, jb_error *why)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    jb_browse_order order;
    jb_json *arguments = NULL;
    uint8_t *text = NULL;
    jb_error_set(why, JB_E_SYSTEM, "the client has gone");
    if (!receive(&order, sizeof order) || !(text = jb_arena_raw(&arena, order.len + 1)) ||
        !receive(text, order.len))
        return BROKE_OFF;
    if (order.action == JB_BROWSE_INTERRUPT)
        return GOES_ON;
    d->revision = order.revision;
    if (order.action == JB_BROWSE_END)
        return WAS_ENDED;
    if (jb_json_parse(&arena, jb_bytes_of(text, order.len), &arguments, why) != JB_OK)
        return BROKE_OFF;
    if (!d->page.devtools &&
        jb_page_open(&arena, d->devtools, &d->visit->request.grants.browser.origins, &d->page,
                     why) != JB_OK) {
        jb_error_prefix(why, "Chromium did not start");
        jb_error_append(why, "the user can check it with `joulebox doctor`");
        return BROKE_OFF;
    }
    jb_mcp_call call = begin_call(d, &arena);
    call.arguments = arguments;
    if (act(d, &call, order.action, why) != JB_OK) {
        if (jb_devtools_lost(d->devtools))
            return BROKE_OFF;
        jb_arena_drop(&arena); /* it may be what failed */
        call = begin_call(d, &arena);
        jb_browse_result(&call, d->visit, &d->page, NULL, 0, why);
    }
    jb_error_set(why, JB_E_SYSTEM, "a result could not be delivered");
    return answer(d, &call, false) ? GOES_ON : BROKE_OFF;
}

static turn await_order(driver *d, jb_error *why)
{
    while (jb_devtools_pump(d->devtools, d->idle_at_us))
        continue;
    if (jb_devtools_lost(d->devtools))
        *why = *jb_devtools_lost(d->devtools);
    else if (jb_steady_us() >= d->idle_at_us)
        jb_error_set(why, JB_E_SYSTEM, "it was idle for %ju s", (uintmax_t)d->visit->idle_s);
    else
        return GOES_ON;
    return BROKE_OFF;
}

static const jb_job_result *conduct(driver *d, jb_error *why, turn *ending)
{
    if (jb_transcript_open(d->arena, d->visit->handle, &d->transcript, why) != JB_OK)
        return NULL;
    const jb_job_result *run = NULL;
    if (jb_devtools_start(d->arena, &d->visit->request, &d->transcript, JB_CHILD_CHANNEL,
                          &d->devtools, why) == JB_OK) {
        while ((*ending = serve_order(d, why)) == GOES_ON &&
               (*ending = await_order(d, why)) == GOES_ON)
            continue;
        run = jb_devtools_finish(d->devtools);
    }
    jb_transcript_close(d->arena, &d->transcript, run && run->report ? &run->attestation_id : NULL);
    return run;
}

int jb_browse_drive(void *visit)
{
    /* It ends when its channel does, and so only once the visit is sealed. */
    jb_child_stay();
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    driver d = { visit, &arena, .revision = JB_MCP_2026_07_28 };
    jb_error why;
    turn ending = BROKE_OFF;
    const jb_job_result *run = conduct(&d, &why, &ending);
    jb_page_forget_news(&d.page);
    jb_mcp_call call = begin_call(&d, &arena);
    jb_browse_evidence(&call, d.visit, run, &d.transcript, ending == WAS_ENDED ? NULL : why.text);
    return !answer(&d, &call, true);
}
