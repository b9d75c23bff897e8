/* A pool's files: an account that is accepted adds up, and still does once its server has gone. */
#include "flow/pool/book.h"
#include "flow/pool/terms.h"
#include "fuzz.h"

static void require_sound(jb_arena *arena, const jb_warm_account *account)
{
    jb_warm_account again;
    jb_error err;
    jb_bytes text = jcs(arena, jb_warm_account_json(arena, account));
    REQUIRE(jb_warm_account_read(parse(arena, text), &again, &err) == JB_OK);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_pool_page page;
    jb_error err;
    jb_json *terms = NULL;
    jb_strings differences = { 0 };
    if (jb_json_parse(arena, input, &terms, &err) == JB_OK) {
        const jb_json *ours = parse(arena, jb_str("{\"grants\":{\"storage\":{\"read\":[\"/\"]}}}"));
        jb_pool_terms_compare(arena, terms, ours, &differences);
        jb_pool_terms_compare(arena, ours, terms, &differences);
    }
    if (jb_pool_page_parse(arena, input, &page, &err) != JB_OK)
        return;
    uint64_t drawn_uj = page.account.drawn_uj;
    jb_status settled = jb_pool_page_settle(&page, false, JB_INTEGER_MAX, &err);
    require_sound(arena, &page.account);
    REQUIRE(page.account.drawn_uj >= drawn_uj && (settled != JB_OK || page.account.count == 0));
}
