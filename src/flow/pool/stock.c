#include "flow/pool/stock.h"

#include <sys/socket.h>

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"
#include "meter/cpu.h"

static jb_status catch_up(jb_stock *stock, jb_error *err)
{
    return jb_warm_advance(&stock->page.account, stock->epoch_us + jb_steady_us(), err);
}

jb_status jb_stock_book(jb_stock *stock, jb_error *err)
{
    uint64_t cpu_us = jb_pool_cpu_us(false);
    uint64_t own_uj = jb_pool_work_uj(stock->busy_mw, cpu_us) -
                      jb_pool_work_uj(stock->busy_mw, stock->booked_cpu_us);
    JB_TRY(catch_up(stock, err));
    JB_TRY(jb_warm_work(&stock->page.account, 0, own_uj, err));
    stock->booked_cpu_us = cpu_us;
    stock->booked_us = jb_steady_us();
    return jb_pool_book_write(&stock->book, stock->folder, &stock->page, err);
}

jb_status jb_stock_open(jb_arena *arena, const jb_folder *folder, const jb_pool_terms *terms,
                        jb_stock *stock, jb_error *err)
{
    jb_warm_account *account = &stock->page.account;
    stock->folder = folder;
    stock->book.fd = -1;
    stock->busy_mw = jb_cpu_of_host(arena).busy_mw;
    *account = (jb_warm_account){ .environment = terms->environment, .terms_id = terms->id };
    jb_status status = jb_pool_book_read(folder, &stock->page, err);
    if (status != JB_OK && status != JB_E_NOT_FOUND)
        return status;
    if (!jb_id_equal(account->terms_id, terms->id))
        return jb_fail(err, JB_E_DENIED, "the account in %s is another pool's: move it away",
                       folder->path);
    JB_TRY(jb_pool_page_settle(&stock->page, false, jb_now_us(), err));
    stock->epoch_us = jb_max(jb_now_us(), account->at_us) - jb_steady_us();
    /* Its children so far have fetched an image, compiled a module or built a guest. */
    uint64_t own_us = jb_pool_cpu_us(false);
    JB_TRY(jb_warm_work(account, 0, jb_pool_work_uj(stock->busy_mw, jb_pool_cpu_us(true) - own_us),
                        err));
    return jb_stock_book(stock, err);
}

jb_status jb_stock_add(jb_stock *stock, const jb_offer *offer, int fds[JB_OFFER_FDS], jb_error *err)
{
    jb_warm_account *account = &stock->page.account;
    uint64_t number = 0;
    stock->page.warming_uj = 0;
    if (offer->failure.status == JB_OK) {
        if (catch_up(stock, err) != JB_OK ||
            jb_warm_add(account, offer->power_uw, &number, err) != JB_OK) {
            jb_offer_destroy(offer, fds);
            return err->status;
        }
        jb_stock_slot *slot = stock->slots;
        while (slot->number)
            slot++;
        *slot = (jb_stock_slot){ .number = number, .line = -1, .offer = *offer };
        memcpy(slot->fds, fds, sizeof slot->fds);
    }
    JB_TRY(jb_warm_work(account, number, offer->work_uj, err));
    return jb_stock_book(stock, err);
}

jb_status jb_stock_claim(jb_stock *stock, jb_stock_slot *slot, jb_error *err)
{
    uint64_t idle_uj = 0;
    JB_TRY(catch_up(stock, err));
    jb_pool_page before = stock->page;
    JB_TRY(
        jb_warm_claim(&stock->page.account, slot->number, slot->offer.environment, &idle_uj, err));
    if (jb_stock_book(stock, err) != JB_OK) {
        stock->page = before;
        return err->status;
    }
    slot->number = 0;
    send(slot->line, &idle_uj, sizeof idle_uj, MSG_NOSIGNAL | MSG_DONTWAIT);
    jb_fd_drop(&slot->line);
    jb_fds_drop(slot->fds, JB_OFFER_FDS);
    return JB_OK;
}

jb_status jb_stock_evict(jb_stock *stock, jb_stock_slot *slot, jb_error *err)
{
    uint64_t number = slot->number;
    uint64_t idle_uj = 0;
    slot->number = 0;
    jb_fd_drop(&slot->line);
    jb_offer_destroy(&slot->offer, slot->fds);
    JB_TRY(catch_up(stock, err));
    JB_TRY(jb_warm_evict(&stock->page.account, number, &idle_uj, err));
    return jb_stock_book(stock, err);
}

jb_status jb_stock_close(jb_stock *stock, jb_error *err)
{
    jb_error again; /* the last write will meet it too */
    for (jb_stock_slot *slot = stock->slots; slot < stock->slots + JB_WARM_SLOTS_MAX; slot++)
        if (slot->number && jb_stock_evict(stock, slot, &again) != JB_OK)
            continue;
    JB_TRY(jb_pool_page_settle(&stock->page, false, 0, err));
    jb_fd_drop(&stock->book.fd);
    jb_status status = jb_stock_book(stock, err);
    jb_fd_drop(&stock->book.fd);
    return status;
}

jb_stock_slot *jb_stock_next(jb_stock *stock)
{
    jb_stock_slot *oldest = NULL;
    for (jb_stock_slot *slot = stock->slots; slot < stock->slots + JB_WARM_SLOTS_MAX; slot++)
        if (slot->number && slot->line < 0 && (!oldest || slot->number < oldest->number))
            oldest = slot;
    return oldest;
}
