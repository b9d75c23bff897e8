/* The server of a pool. It only passes slots on: a child warms each, one at a time. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/number.h"
#include "flow/pool/folder.h"
#include "flow/pool/pool.h"
#include "flow/pool/stock.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/clock.h"
#include "store/lock.h"
#include "supervisor/signals.h"
#include "supervisor/slot.h"

enum {
    RESPITE_US = 20000, /* a run that has just claimed a slot gets the host's locks first */
    STALL_US = 1000000, /* after which a slot on offer is not worth waiting for */
    RETRY_US = 30000000,
    LOCK_PATIENCE_US = 500000, /* with a reader that looks whether the pool is served */
    FIRST_WARMING_US = 1000000,
};

typedef struct {
    const jb_pool_order *order;
    jb_id terms_id;
    size_t wanted;
    jb_folder folder;
    jb_signals signals;
    int listener;
    int caller;           /* the line of the run that has waited longest, or -1 */
    int warmer, channel;  /* its pidfd and its socket, while a slot is warmed; else -1 */
    uint64_t warm_at_us;  /* unless a run waits, the next warming starts no sooner */
    uint64_t expected_uj; /* of a warming that ends without a word */
    bool announced, proven, stopping;
    jb_stock stock;
} server;

static void server_drop(server **held)
{
    server *s = *held;
    if (!s)
        return;
    jb_fd_drop(&s->listener);
    jb_fd_drop(&s->caller);
    jb_fd_drop(&s->channel);
    jb_signals_drop(&s->signals);
    jb_folder_drop(&s->folder);
}

static int warm(void *context)
{
    const server *s = context;
    jb_pool_warm(s->order->request, s->terms_id, s->proven ? NULL : s->order->notice,
                 JB_CHILD_CHANNEL);
    return 0;
}

static jb_status start_warming(server *s, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int theirs = -1;
    s->stock.page.warming_uj = s->expected_uj;
    JB_TRY(jb_stock_book(&s->stock, err));
    JB_TRY(jb_channel_pair(SOCK_SEQPACKET, &s->channel, &theirs, err));
    return jb_child_start((int[]){ -1, -1, STDERR_FILENO, theirs }, warm, s, &s->warmer, err);
}

static void turn_away(server *s, const jb_error *why)
{
    jb_offer none = { .failure = *why };
    if (s->caller >= 0 && !jb_parcel_send(s->caller, &none, sizeof none, NULL, 0))
        errno = 0; /* it has gone */
    jb_fd_drop(&s->caller);
}

static jb_status finish_warming(server *s, jb_error *err)
{
    jb_offer offer;
    int fds[JB_OFFER_FDS];
    if (!jb_parcel_receive(s->channel, &offer, sizeof offer, fds, JB_OFFER_FDS)) {
        offer = (jb_offer){ .work_uj = s->expected_uj };
        if (errno == EPIPE)
            jb_error_set(&offer.failure, JB_E_SYSTEM, "the process that warmed it was killed");
        else
            jb_error_set_errno(&offer.failure, "cannot hold it");
    }
    jb_fd_drop(&s->channel);
    jb_fd_drop(&s->warmer);
    JB_TRY(jb_stock_add(&s->stock, &offer, fds, err));
    if (offer.failure.status == JB_OK) {
        s->expected_uj = offer.work_uj;
        s->proven = true;
    } else if (!s->stopping) {
        turn_away(s, &offer.failure);
        *err = offer.failure;
        if (!s->proven)
            return err->status;
        s->order->notice("cannot warm a slot: %s", err->text);
        s->warm_at_us = jb_steady_us() + RETRY_US;
    }
    return JB_OK;
}

/* The socket is hidden from a jail, and at S1 no socket can be made. A jailed unit that reached it
 * all the same would have our user id, but not our namespace. */
static bool is_owner(int line)
{
    char path[48];
    struct stat ours;
    struct stat theirs;
    pid_t peer = jb_pool_own_peer(line);
    snprintf(path, sizeof path, "/proc/%d/ns/user", peer);
    return peer && stat(path, &theirs) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
           ours.st_ino == theirs.st_ino;
}

static void take_call(server *s)
{
    jb_error why;
    s->caller = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (s->caller < 0 || is_owner(s->caller))
        return;
    jb_error_set(&why, JB_E_DENIED, "it serves only its owner, in its own user namespace");
    turn_away(s, &why);
}

static void make_offer(server *s)
{
    jb_stock_slot *slot = s->caller < 0 ? NULL : jb_stock_next(&s->stock);
    if (!slot)
        return;
    slot->offered_us = jb_steady_us();
    if (jb_parcel_send(s->caller, &slot->offer, sizeof slot->offer, slot->fds, JB_OFFER_FDS))
        slot->line = jb_fd_take(&s->caller);
    jb_fd_drop(&s->caller);
}

/* Without a line, it is the jail that has news, and a jail that waits has only its end to tell. */
static jb_status hear_of(server *s, jb_stock_slot *slot, jb_error *err)
{
    char word = 0;
    if (slot->line >= 0 && recv(slot->line, &word, 1, 0) < 0 && errno == EAGAIN)
        return JB_OK;
    if (word == JB_SLOT_RETURN) {
        jb_fd_drop(&slot->line);
        return JB_OK;
    }
    s->warm_at_us = jb_steady_us() + RESPITE_US;
    return (word == JB_SLOT_CLAIM ? jb_stock_claim : jb_stock_evict)(&s->stock, slot, err);
}

/* When to warm the next slot, or UINT64_MAX. A run may be stopped between its offer and its claim.
 * It keeps its slot, but the run that waits behind it gets one more. */
static uint64_t next_warming_us(const server *s)
{
    size_t count = s->stock.page.account.count;
    if (s->channel >= 0 || count == JB_WARM_SLOTS_MAX)
        return UINT64_MAX;
    if (count < s->wanted)
        return s->caller < 0 ? s->warm_at_us : 0;
    uint64_t offered_us = 0;
    for (const jb_stock_slot *slot = s->stock.slots; slot < s->stock.slots + JB_WARM_SLOTS_MAX;
         slot++)
        offered_us = jb_max(offered_us, slot->number ? slot->offered_us : 0);
    return s->caller < 0 ? UINT64_MAX : offered_us + STALL_US;
}

static jb_status attend(server *s, jb_error *err)
{
    enum { CANCELS = JB_WARM_SLOTS_MAX, WARMER, CALLS, WAITS };
    jb_stock *stock = &s->stock;
    uint64_t warm_at_us = next_warming_us(s);
    if (jb_steady_us() >= warm_at_us)
        return start_warming(s, err);
    struct pollfd waits[WAITS] = {
        [CANCELS] = { s->signals.cancels, POLLIN, 0 },
        [WARMER] = { s->channel, POLLIN, 0 },
        [CALLS] = { s->caller < 0 ? s->listener : s->caller, POLLIN, 0 },
    };
    for (size_t i = 0; i < JB_WARM_SLOTS_MAX; i++) {
        const jb_stock_slot *slot = &stock->slots[i];
        int news = slot->line >= 0 ? slot->line : slot->fds[JB_JAIL_CONTROL];
        waits[i] = (struct pollfd){ slot->number ? news : -1, POLLIN, 0 };
    }
    uint64_t due_us = jb_min(stock->booked_us + JB_POOL_BEAT_US, warm_at_us);
    if (poll(waits, WAITS, (int)((jb_left(due_us, jb_steady_us()) + 999) / 1000)) < 0)
        return errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot wait for runs");
    s->stopping = waits[CANCELS].revents != 0;
    for (size_t i = 0; i < JB_WARM_SLOTS_MAX; i++)
        if (waits[i].revents)
            JB_TRY(hear_of(s, &stock->slots[i], err));
    if (waits[WARMER].revents)
        JB_TRY(finish_warming(s, err));
    if (waits[CALLS].revents && waits[CALLS].fd == s->listener)
        take_call(s);
    else if (waits[CALLS].revents)
        jb_fd_drop(&s->caller);
    make_offer(s);
    return jb_steady_us() >= stock->booked_us + JB_POOL_BEAT_US ? jb_stock_book(stock, err) : JB_OK;
}

static jb_status listen_in_folder(server *s, jb_error *err)
{
    struct sockaddr_un address = jb_pool_address(&s->folder);
    unlinkat(s->folder.fd, JB_POOL_SOCKET_NAME, 0);
    s->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (s->listener < 0 || bind(s->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchmodat(s->folder.fd, JB_POOL_SOCKET_NAME, 0600, 0) < 0 ||
        listen(s->listener, SOMAXCONN) < 0)
        return jb_folder_fail(&s->folder, "listen on", JB_POOL_SOCKET_NAME, err);
    return JB_OK;
}

static jb_status serve(server *s, jb_error *err)
{
    /* Each slot is some 20 descriptors. Its unit gets the limit of the run that claims it. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    /* The jails' inits become our children, and the kernel reaps them and the warmers. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || signal(SIGCHLD, SIG_IGN) == SIG_ERR)
        return jb_fail_errno(err, "cannot adopt the slots");
    JB_TRY(listen_in_folder(s, err));
    s->expected_uj = jb_pool_work_uj(s->stock.busy_mw, FIRST_WARMING_US);
    while (!s->stopping) {
        JB_TRY(attend(s, err));
        if (s->proven && !s->announced)
            s->order->notice("serving the pool %s, of %zu slot%s", jb_id_format(s->terms_id).text,
                             s->wanted, s->wanted == 1 ? "" : "s");
        s->announced = s->proven;
    }
    return JB_OK;
}

static jb_status shut_down(server *s, jb_error *err)
{
    s->stopping = true;
    unlinkat(s->folder.fd, JB_POOL_SOCKET_NAME, 0);
    jb_fd_drop(&s->listener);
    jb_child_signal(s->warmer, SIGKILL);
    jb_status finished = s->channel < 0 ? JB_OK : finish_warming(s, err);
    JB_TRY(jb_stock_close(&s->stock, err));
    return finished;
}

static jb_status open_folder(jb_arena *arena, const jb_folder *home, const jb_pool_terms *terms,
                             jb_folder *folder, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(jb_pool_folder_open(arena, home, terms->id, true, folder, err));
    if (jb_lock_take(folder, "", folder->fd, LOCK_EX, LOCK_PATIENCE_US, NULL, err) != JB_OK)
        return jb_fail(err, JB_E_DENIED, "the pool %s is served already: use that one, or stop it",
                       jb_id_format(terms->id).text);
    JB_TRY(jb_jcs(arena, terms->json, &text, err));
    return jb_folder_replace(folder, JB_POOL_TERMS_NAME, text, err);
}

jb_status jb_pool_serve(jb_arena *arena, const jb_folder *home, const jb_pool_order *order,
                        jb_error *err)
{
    jb_plan plan;
    jb_pool_terms terms;
    JB_TRY(jb_plan_make(arena, order->request, &plan, err));
    jb_meter_close(plan.meter);
    JB_TRY(jb_slot_admits(&plan, err));
    JB_TRY(jb_pool_terms_of(arena, order->request, &plan, &terms, err));
    JB_AUTO(server_drop) server *s = jb_arena_array(arena, 1, sizeof *s);
    if (!s)
        return jb_arena_check(arena, err);
    s->order = order;
    s->terms_id = terms.id;
    s->wanted = order->slots ? order->slots : plan.jail.partitioned ? 1 : 4;
    s->signals = (jb_signals){ -1, -1 };
    s->folder.fd = s->listener = s->caller = s->warmer = s->channel = -1;
    JB_TRY(open_folder(arena, home, &terms, &s->folder, err));
    JB_TRY(jb_signals_open(&s->signals, err));
    JB_TRY(jb_stock_open(arena, &s->folder, &terms, &s->stock, err));
    jb_error later;
    jb_status served = serve(s, err);
    jb_status closed = shut_down(s, served == JB_OK ? err : &later);
    return served == JB_OK ? closed : served;
}
