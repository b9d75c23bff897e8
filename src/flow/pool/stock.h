/* The slots that a server holds, and the account that moves with them. */
#pragma once

#include "flow/pool/book.h"
#include "flow/pool/offer.h"

typedef struct {
    uint64_t number;     /* in the account; zero when there is no slot here */
    int line;            /* to the run that it is offered to, or -1 */
    uint64_t offered_us; /* by the steady clock */
    jb_offer offer;
    int fds[JB_OFFER_FDS];
} jb_stock_slot;

typedef struct {
    const jb_folder *folder;
    jb_pool_book book;
    jb_pool_page page;
    uint32_t busy_mw;
    uint64_t epoch_us;      /* the account's time, less the steady clock's */
    uint64_t booked_us;     /* by the steady clock */
    uint64_t booked_cpu_us; /* how much of the server's own is in the account */
    jb_stock_slot slots[JB_WARM_SLOTS_MAX];
} jb_stock;

/* Takes the account over from the last server, however that ended. */
JB_MUST_USE jb_status jb_stock_open(jb_arena *arena, const jb_folder *folder,
                                    const jb_pool_terms *terms, jb_stock *stock, jb_error *err);

/* Each of these stores the account as it is afterwards. */
JB_MUST_USE jb_status jb_stock_book(jb_stock *stock, jb_error *err);

/* Ends a warming. It takes `fds`; the work of an offer that failed is overhead. */
JB_MUST_USE jb_status jb_stock_add(jb_stock *stock, const jb_offer *offer, int fds[JB_OFFER_FDS],
                                   jb_error *err);

/* The run then holds the only lifeline, and is told the slot's energy. */
JB_MUST_USE jb_status jb_stock_claim(jb_stock *stock, jb_stock_slot *slot, jb_error *err);
JB_MUST_USE jb_status jb_stock_evict(jb_stock *stock, jb_stock_slot *slot, jb_error *err);

/* Evicts every slot, even if the account cannot be stored, and makes that durable. */
JB_MUST_USE jb_status jb_stock_close(jb_stock *stock, jb_error *err);

/* The oldest that is offered to nobody, or NULL. */
jb_stock_slot *jb_stock_next(jb_stock *stock);
