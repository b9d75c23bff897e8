/* Whatever a browser says, what is kept of it is bounded and printable. */
#include "visit/devtools.c" // NOLINT(bugprone-suspicious-include): for its reader, without a run
#include "base/text.h"
#include "fuzz.h"
#include "visit/page.h"

static void require_tame(jb_arena *arena, const jb_strings *news)
{
    REQUIRE(news->count <= JB_PAGE_NEWS_MAX);
    for (size_t i = 0; i < news->count; i++)
        REQUIRE(strcmp(news->items[i], jb_text_printable_in(arena, news->items[i])) == 0);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    JB_AUTO(jb_fd_drop) int kept = file_of(jb_str(""));
    jb_transcript transcript = { .folder = "" };
    for (jb_side side = 0; side < JB_SIDES; side++) {
        transcript.sides[side].path = "";
        transcript.sides[side].fd = kept;
        blake3_hasher_init(&transcript.sides[side].hasher);
    }
    jb_devtools devtools = { arena,
                             &transcript,
                             .replies = file_of(input),
                             .unsent = jb_buffer_in(arena),
                             .unread = jb_buffer_in(arena),
                             .awaited = { .id = 1, .arena = arena } };
    jb_page page = { &devtools, &(jb_strings){ 0 }, "top", .news_arena = jb_arena_capped(JB_MIB) };
    jb_devtools_attach(&devtools, "session", (jb_devtools_listener){ jb_page_hear, &page });
    while (devtools.replies >= 0)
        receive_some(&devtools);
    REQUIRE(!devtools.awaited.answer || jb_json_get(devtools.awaited.answer, "id")->integer == 1);
    require_tame(arena, &page.notes);
    require_tame(arena, &page.blocked);
    jb_page_forget_news(&page);
}
