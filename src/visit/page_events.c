/* What a page does unasked. */
#include "base/text.h"
#include "codec/json_peek.h"
#include "core/origin.h"
#include "visit/page.h"

static void add_news(jb_page *page, jb_strings *list, const char *text)
{
    if (list->count < JB_PAGE_NEWS_MAX && !jb_strings_has(list, text))
        jb_strings_add(&page->news_arena, list, jb_arena_text(&page->news_arena, jb_str(text)));
}

void jb_page_note(jb_page *page, const char *what, const char *detail)
{
    char line[400];
    jb_text_printable(line, sizeof line, what);
    size_t len = strlen(line);
    jb_text_printable(line + len, sizeof line - len, detail);
    add_news(page, &page->notes, line);
}

void jb_page_note_failure(jb_page *page, const char *url)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(1 << 20);
    const char *origin = NULL;
    jb_error ignored;
    if (jb_url_origin(&arena, url, &origin, &ignored) == JB_OK && !arena.failed &&
        !jb_strings_has(page->origins, origin))
        add_news(page, &page->blocked, origin);
}

void jb_page_forget_news(jb_page *page)
{
    jb_arena_drop(&page->news_arena);
    page->blocked = page->notes = (jb_strings){ 0 };
}

/* The entry for a WebSocket has the URL only in its text. */
static void hear_log(jb_page *page, const jb_json *entry)
{
    static const char socket[] = "WebSocket connection to '";
    const char *text = jb_json_peek_text(entry, "text");
    if (strcmp(jb_json_peek_text(entry, "source"), "network") == 0)
        jb_page_note_failure(page, jb_starts_with(text, socket) ? text + strlen(socket)
                                                                : jb_json_peek_text(entry, "url"));
}

/* Until it is closed, the page would answer nothing. */
static void accept_dialog(jb_page *page, const jb_json *dialog)
{
    const jb_json accept = { .kind = JB_JSON_RAW, .text = jb_str("{\"accept\":true}") };
    jb_page_note(page, "accepted a dialog; the rest of this line is the page's own: ",
                 jb_json_peek_text(dialog, "message"));
    jb_devtools_post(page->devtools, "Page.handleJavaScriptDialog", &accept);
}

void jb_page_hear(void *context, const char *method, const jb_json *params)
{
    jb_page *page = context;
    bool on_top = strcmp(jb_json_peek_text(params, "frameId"), page->frame) == 0;
    if (on_top && strcmp(method, "Page.frameStartedLoading") == 0) {
        page->loading = true;
        page->loads++;
    } else if (on_top && strcmp(method, "Page.frameStoppedLoading") == 0) {
        page->loading = false;
    } else if (strcmp(method, "Page.frameNavigated") == 0) {
        jb_page_note_failure(page,
                             jb_json_peek_text(jb_json_get(params, "frame"), "unreachableUrl"));
    } else if (strcmp(method, "Log.entryAdded") == 0) {
        hear_log(page, jb_json_get(params, "entry"));
    } else if (strcmp(method, "Page.javascriptDialogOpening") == 0) {
        accept_dialog(page, params);
    } else if (strcmp(method, "Page.windowOpen") == 0) {
        jb_page_note(page, "a visit has one tab, so navigate to the window that the page wanted: ",
                     jb_json_peek_text(params, "url"));
    } else if (strcmp(method, "Page.downloadWillBegin") == 0) {
        jb_page_note(page, "a visit keeps no files, so this was not downloaded: ",
                     jb_json_peek_text(params, "url"));
    } else if (strcmp(method, "Inspector.targetCrashed") == 0) {
        page->loading = false;
        jb_page_note(page, "the tab crashed: navigate to load it again", "");
    }
}
