/* A pool's account as it is stored: a file of JSON lines, each the whole state. The last whole line
 * counts, so a kill at any moment leaves one that adds up. A change is written before anyone is
 * told of it. */
#pragma once

#include "core/warm_account.h"
#include "keys/folder.h"

#define JB_POOL_BOOK_FORMAT "joulebox.pool/1"

/* A server writes a line at least this often. */
enum { JB_POOL_BEAT_US = 10000000 };

typedef struct {
    jb_warm_account account;
    uint64_t warming_uj; /* what a warming that is under way is expected to take, or zero */
} jb_pool_page;

JB_MUST_USE jb_status jb_pool_page_parse(jb_arena *arena, jb_bytes book, jb_pool_page *out,
                                         jb_error *err);

/* Brings a page up to `now_us`, or to when its next line was due if that is sooner. Without a
 * server its slots are gone: they and the warming are overhead. */
JB_MUST_USE jb_status jb_pool_page_settle(jb_pool_page *page, bool served, uint64_t now_us,
                                          jb_error *err);

/* JB_E_NOT_FOUND when the folder has none yet. */
JB_MUST_USE jb_status jb_pool_book_read(const jb_folder *folder, jb_pool_page *out, jb_error *err);

typedef struct {
    int fd; /* -1 makes the next write start the file anew, durably */
    size_t bytes;
} jb_pool_book;

JB_MUST_USE jb_status jb_pool_book_write(jb_pool_book *book, const jb_folder *folder,
                                         const jb_pool_page *page, jb_error *err);
