#include "flow/pool/book.h"

#include <fcntl.h>

#include "base/number.h"
#include "codec/json_shape.h"
#include "host/fd.h"
#include "host/file.h"

#define BOOK_NAME "account.jsonl"

enum { RESTART_BYTES = 1 << 20, READ_MAX_BYTES = 2 * RESTART_BYTES };

jb_status jb_pool_page_parse(jb_arena *arena, jb_bytes book, jb_pool_page *out, jb_error *err)
{
    static const char *const names[] = { "format", "account", "warming_uj" };
    const uint8_t *end = book.len ? memrchr(book.data, '\n', book.len) : NULL;
    if (!end)
        return jb_fail(err, JB_E_MALFORMED, "it has no whole line");
    const uint8_t *start = memrchr(book.data, '\n', (size_t)(end - book.data));
    start = start ? start + 1 : book.data;
    jb_json *line = NULL;
    const jb_json *found[JB_COUNT(names)];
    jb_pool_page page;
    JB_TRY(jb_json_parse(arena, jb_bytes_of(start, (size_t)(end - start)), &line, err));
    JB_TRY(jb_json_expect_format(line, JB_POOL_BOOK_FORMAT, err));
    JB_TRY(jb_json_members(line, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(jb_warm_account_read(found[1], &page.account, err));
    JB_TRY(jb_json_read_uint(found[2], JB_INTEGER_MAX, &page.warming_uj, err));
    *out = page;
    return JB_OK;
}

jb_status jb_pool_page_settle(jb_pool_page *page, bool served, uint64_t now_us, jb_error *err)
{
    jb_warm_account *account = &page->account;
    if (account->count)
        JB_TRY(jb_warm_advance(account, jb_min(now_us, account->at_us + JB_POOL_BEAT_US), err));
    if (served)
        return JB_OK;
    for (uint64_t idle_uj = 0; account->count;)
        JB_TRY(jb_warm_evict(account, account->slots[0].number, &idle_uj, err));
    JB_TRY(jb_warm_work(account, 0, page->warming_uj, err));
    page->warming_uj = 0;
    return JB_OK;
}

jb_status jb_pool_book_read(const jb_folder *folder, jb_pool_page *out, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 * JB_MIB);
    JB_AUTO(jb_fd_drop) int fd = -1;
    struct stat info;
    jb_bytes book = { 0 };
    JB_TRY(jb_folder_open(folder, BOOK_NAME, O_RDONLY, &fd, &info, err));
    if (jb_fd_read(&arena, fd, READ_MAX_BYTES, &book, err) == JB_OK &&
        jb_pool_page_parse(&arena, book, out, err) == JB_OK)
        return JB_OK;
    jb_error_prefix(err, "%s/" BOOK_NAME, folder->path);
    if (err->status == JB_E_UNSUPPORTED)
        return jb_error_append(err, "use the version of joulebox that made it");
    return jb_error_append(err, "remove its last line, or move it away to start from zero");
}

jb_status jb_pool_book_write(jb_pool_book *book, const jb_folder *folder, const jb_pool_page *page,
                             jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_json *line = jb_json_object(&arena);
    jb_json_put(line, "format", jb_json_text(&arena, JB_POOL_BOOK_FORMAT));
    jb_json_put(line, "account", jb_warm_account_json(&arena, &page->account));
    jb_json_put(line, "warming_uj", jb_json_uint(&arena, page->warming_uj));
    jb_buffer text = jb_buffer_in(&arena);
    JB_TRY(jb_jcs_append(&text, line, err));
    jb_buffer_add_byte(&text, '\n');
    JB_TRY(jb_arena_check(&arena, err));
    if (book->fd >= 0 && book->bytes < RESTART_BYTES) {
        book->bytes += text.len;
        if (jb_fd_write(book->fd, jb_buffer_bytes(&text)))
            return JB_OK;
        jb_fd_drop(&book->fd); /* nothing may follow half a line */
        return jb_folder_fail(folder, "write", BOOK_NAME, err);
    }
    struct stat info;
    jb_fd_drop(&book->fd);
    book->bytes = text.len;
    JB_TRY(jb_folder_replace(folder, BOOK_NAME, jb_buffer_bytes(&text), err));
    return jb_folder_open(folder, BOOK_NAME, O_WRONLY | O_APPEND, &book->fd, &info, err);
}
