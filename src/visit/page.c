#include "visit/page.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/json_peek.h"
#include "host/clock.h"

enum { START_US = 90000000, ANSWER_US = 30000000, LOAD_US = 20000000, READ_TRIES = 4 };

/* The script gives so many UTF-16 units, or one more, and none takes more than three bytes. */
enum { TEXT_MAX_BYTES = 3 * (JB_PAGE_TEXT_CHARACTERS + 1) };

extern const unsigned char jb_page_script[];

static jb_json *written(jb_arena *arena, const char *text)
{
    return jb_json_raw(arena, jb_str(text));
}

static jb_json *object_with(jb_arena *arena, const char *key, const char *text)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, key, jb_json_text(arena, text));
    return object;
}

/* What keeps a page from answering is stopped, so that the next command has a chance. */
static jb_status ask(jb_page *page, jb_arena *arena, const char *method, const jb_json *params,
                     const jb_json **result, jb_error *err)
{
    const jb_json *ignored = NULL;
    jb_status status =
        jb_devtools_call(page->devtools, arena, method, params, jb_steady_us() + ANSWER_US,
                         result ? result : &ignored, err);
    if (status == JB_E_NOT_FOUND) {
        jb_devtools_post(page->devtools, "Page.stopLoading", NULL);
        jb_devtools_post(page->devtools, "Runtime.terminateExecution", NULL);
        /* If no script was running, it is the next that is terminated. */
        jb_devtools_post(page->devtools, "Runtime.evaluate", object_with(arena, "expression", "0"));
    }
    return status;
}

jb_status jb_page_open(jb_arena *arena, jb_devtools *devtools, const jb_strings *origins,
                       jb_page *page, jb_error *err)
{
    *page = (jb_page){ devtools, origins, .next_handle = 1, .news_arena = jb_arena_capped(JB_MIB) };
    uint64_t deadline_us = jb_steady_us() + START_US;
    const jb_json *result = NULL;
    JB_TRY(jb_devtools_call(devtools, arena, "Browser.setDownloadBehavior",
                            object_with(arena, "behavior", "deny"), deadline_us, &result, err));
    jb_json *tab = object_with(arena, "url", "about:blank");
    jb_json_put(tab, "newWindow", jb_json_bool(arena, true));
    JB_TRY(
        jb_devtools_call(devtools, arena, "Target.createTarget", tab, deadline_us, &result, err));
    /* A tab's top frame has its id. */
    snprintf(page->frame, sizeof page->frame, "%s", jb_json_peek_text(result, "targetId"));
    jb_json *target = object_with(arena, "targetId", page->frame);
    jb_json_put(target, "flatten", jb_json_bool(arena, true));
    JB_TRY(jb_devtools_call(devtools, arena, "Target.attachToTarget", target, deadline_us, &result,
                            err));
    jb_devtools_attach(devtools, jb_json_peek_text(result, "sessionId"),
                       (jb_devtools_listener){ jb_page_hear, page });
    jb_devtools_post(devtools, "Log.enable", NULL);
    jb_devtools_post(devtools, "Emulation.setFocusEmulationEnabled",
                     written(arena, "{\"enabled\":true}"));
    jb_devtools_post(
        devtools, "Emulation.setDeviceMetricsOverride",
        written(arena, "{\"width\":1280,\"height\":800,\"deviceScaleFactor\":1,\"mobile\":false}"));
    return jb_devtools_call(devtools, arena, "Page.enable", NULL, deadline_us, &result, err);
}

static jb_json *order_for(jb_arena *arena, const char *action, const char *element)
{
    jb_json *order = object_with(arena, "action", action);
    if (element)
        jb_json_put(order, "element", jb_json_text(arena, element));
    return order;
}

/* The order travels as data, so nothing in it is ever read as code. The script's own refusal is
 * JB_E_MALFORMED. */
static jb_status run_script(jb_page *page, jb_arena *arena, jb_json *order, const jb_json **out,
                            jb_error *err)
{
    const jb_json *result = NULL;
    jb_json *world = object_with(arena, "frameId", page->frame);
    jb_json_put(world, "worldName", jb_json_text(arena, "joulebox"));
    JB_TRY(ask(page, arena, "Page.createIsolatedWorld", world, &result, err));
    jb_json_put(order, "first", jb_json_uint(arena, page->next_handle));
    jb_json *call = object_with(arena, "functionDeclaration", (const char *)jb_page_script);
    jb_json_put(call, "executionContextId",
                jb_json_uint(arena, jb_json_peek_uint(result, "executionContextId")));
    jb_json_put(call, "awaitPromise", jb_json_bool(arena, true));
    jb_json_put(call, "returnByValue", jb_json_bool(arena, true));
    jb_json *arguments = jb_json_put(call, "arguments", jb_json_array(arena));
    jb_json_put(jb_json_append(arguments, jb_json_object(arena)), "value",
                jb_json_alias(arena, order));
    JB_TRY(ask(page, arena, "Runtime.callFunctionOn", call, &result, err));
    const jb_json *value = jb_json_get(jb_json_get(result, "result"), "value");
    if (!jb_json_peek_uint(value, "next"))
        return jb_fail(err, JB_E_DENIED, "the page could not be examined");
    page->next_handle = jb_max(page->next_handle, jb_json_peek_uint(value, "next"));
    if (*jb_json_peek_text(value, "error"))
        return jb_fail(err, JB_E_MALFORMED, "%.900s", jb_json_peek_text(value, "error"));
    *out = value;
    return JB_OK;
}

jb_status jb_page_navigate(jb_page *page, jb_arena *arena, const char *url, jb_error *err)
{
    const jb_json *result = NULL;
    JB_TRY(ask(page, arena, "Page.navigate", object_with(arena, "url", url), &result, err));
    if (strcmp(jb_json_peek_text(result, "errorText"), "net::ERR_ABORTED") == 0)
        return jb_fail(err, JB_E_DENIED,
                       "the answer was a download or had no content, so the page is as it was");
    return JB_OK;
}

jb_status jb_page_click(jb_page *page, jb_arena *arena, const char *element, jb_error *err)
{
    static const char *const steps[] = { "mouseMoved", "mousePressed", "mouseReleased" };
    const jb_json *at = NULL;
    JB_TRY(run_script(page, arena, order_for(arena, "click", element), &at, err));
    for (size_t i = 0; i < JB_COUNT(steps); i++) {
        const char *event =
            jb_arena_format(arena, "{\"type\":\"%s\",\"x\":%" PRIu64 ",\"y\":%" PRIu64 "%s}",
                            steps[i], jb_json_peek_uint(at, "x"), jb_json_peek_uint(at, "y"),
                            i ? ",\"button\":\"left\",\"clickCount\":1" : "");
        JB_TRY(ask(page, arena, "Input.dispatchMouseEvent", written(arena, event), NULL, err));
    }
    return JB_OK;
}

/* `members` say which key. */
static jb_status press(jb_page *page, jb_arena *arena, const char *members, jb_error *err)
{
    static const char *const steps[] = { "keyDown", "keyUp" };
    for (size_t i = 0; i < JB_COUNT(steps); i++) {
        const char *event = jb_arena_format(arena, "{\"type\":\"%s\",%s}", steps[i], members);
        JB_TRY(ask(page, arena, "Input.dispatchKeyEvent", written(arena, event), NULL, err));
    }
    return JB_OK;
}

jb_status jb_page_type(jb_page *page, jb_arena *arena, const char *element, const char *text,
                       bool submit, jb_error *err)
{
    static const char enter[] =
        "\"key\":\"Enter\",\"code\":\"Enter\",\"windowsVirtualKeyCode\":13,\"text\":\"\\r\"";
    static const char erase[] =
        "\"key\":\"Delete\",\"code\":\"Delete\",\"windowsVirtualKeyCode\":46";
    const jb_json *field = NULL;
    /* The text waits until it is known whether the field is for a secret. */
    JB_TRY(run_script(page, arena, order_for(arena, "focus", element), &field, err));
    if (!jb_json_peek_flag(field, "keyboard")) {
        jb_json *order = order_for(arena, "choose", element);
        jb_json_put(order, "text", jb_json_text(arena, text));
        JB_TRY(run_script(page, arena, order, &field, err));
    } else if (*text) {
        const jb_json *params = jb_json_peek_flag(field, "secret")
                                    ? jb_devtools_secret(arena, text)
                                    : object_with(arena, "text", text);
        JB_TRY(ask(page, arena, "Input.insertText", params, NULL, err));
    } else {
        JB_TRY(press(page, arena, erase, err));
    }
    return submit ? press(page, arena, enter, err) : JB_OK;
}

jb_status jb_page_screenshot(jb_page *page, jb_arena *arena, const char *element,
                             const jb_json **picture, jb_error *err)
{
    const jb_json *result = NULL;
    if (element)
        JB_TRY(run_script(page, arena, order_for(arena, "show", element), &result, err));
    JB_TRY(ask(page, arena, "Page.captureScreenshot", NULL, &result, err));
    *picture = jb_json_get(result, "data");
    return *picture ? JB_OK : jb_fail(err, JB_E_MALFORMED, "the browser gave no picture");
}

static void await_load(jb_page *page, uint64_t deadline_us)
{
    while (page->loading && jb_devtools_pump(page->devtools, deadline_us))
        continue;
    if (page->loading)
        jb_page_note(page, "the page is still loading: read it again for the rest", "");
}

/* A page may move on at any moment, which ends the script or makes what it read stale. */
static jb_status read_settled(jb_page *page, jb_arena *arena, jb_json *order, const jb_json **out,
                              jb_error *err)
{
    uint64_t deadline_us = jb_steady_us() + LOAD_US;
    for (int tries = 1;; tries++) {
        await_load(page, deadline_us);
        uint64_t loads = page->loads;
        jb_status status = run_script(page, arena, order, out, err);
        if (tries == READ_TRIES ||
            (status != JB_E_DENIED && (status != JB_OK || page->loads == loads)))
            return status;
    }
}

static const char *one_line(jb_arena *arena, const char *text)
{
    char line[2048];
    jb_text_printable(line, sizeof line, text);
    return jb_arena_text(arena, jb_str(line));
}

jb_status jb_page_read(jb_page *page, jb_arena *arena, const char *element, uint64_t offset,
                       bool settle, jb_page_view *out, jb_error *err)
{
    const jb_json *read = NULL;
    const jb_json *tree = NULL;
    jb_json *order = order_for(arena, "read", element);
    jb_json_put(order, "offset", jb_json_uint(arena, offset));
    jb_json_put(order, "length", jb_json_uint(arena, JB_PAGE_TEXT_CHARACTERS));
    jb_json_put(order, "settle", jb_json_bool(arena, settle));
    JB_TRY(settle ? read_settled(page, arena, order, &read, err)
                  : run_script(page, arena, order, &read, err));
    JB_TRY(ask(page, arena, "Page.getFrameTree", NULL, &tree, err));
    const jb_json *frame = jb_json_get(jb_json_get(tree, "frameTree"), "frame");
    const char *missed = jb_json_peek_text(frame, "unreachableUrl");
    const char *text = jb_json_peek_text(read, "text");
    if (strlen(text) > TEXT_MAX_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "the browser gave more text than was asked for");
    jb_page_note_failure(page, missed);
    /* The rest of the browser's error page blames firewalls and cables. */
    const char *code = *missed ? strstr(text, "ERR_") : NULL;
    if (code)
        jb_page_note(page, "the browser says ",
                     jb_arena_text(arena, jb_bytes_of(code, strcspn(code, " \n"))));
    *out = (jb_page_view){
        .url = one_line(arena, *missed
                                   ? missed
                                   : jb_arena_format(arena, "%s%s", jb_json_peek_text(frame, "url"),
                                                     jb_json_peek_text(frame, "urlFragment"))),
        .title = one_line(arena, *missed ? "" : jb_json_peek_text(read, "title")),
        .text = *missed ? "" : text,
        .unreachable = *missed != '\0',
        .more = jb_json_peek_flag(read, "more"),
        .status = jb_json_peek_uint(read, "status"),
    };
    return JB_OK;
}
