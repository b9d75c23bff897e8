/* A run's side of a pool. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/number.h"
#include "flow/pool/folder.h"
#include "flow/pool/offer.h"
#include "flow/pool/pool.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/slot.h"

enum { NOTICE_MS = 5000, PATIENCE_MS = 10 * 60 * 1000, ANSWER_S = 30, DIFFERENCES_SHOWN = 3 };

#define SERVE "`joulebox pool serve`"

typedef struct {
    jb_offer offer;
    int fds[JB_OFFER_FDS];
} offered;

static void offered_drop(offered *slot)
{
    jb_fds_drop(slot->fds, JB_OFFER_FDS);
}

static bool differences_from(jb_arena *arena, const jb_folder *home, jb_id id,
                             const jb_pool_terms *terms, jb_strings *out)
{
    JB_AUTO(jb_folder_drop) jb_folder folder = { .fd = -1 };
    const jb_json *theirs = NULL;
    jb_error ignored;
    if (jb_pool_folder_open(arena, home, id, false, &folder, &ignored) != JB_OK ||
        !jb_pool_is_served(&folder) ||
        jb_pool_read_terms(arena, &folder, &theirs, &ignored) != JB_OK)
        return false;
    jb_pool_terms_compare(arena, theirs, terms->json, out);
    return out->count > 0;
}

static jb_status refuse_terms(jb_arena *arena, const jb_folder *home, const jb_pool_terms *terms,
                              jb_error *err)
{
    jb_id *ids = NULL;
    size_t count = 0;
    jb_strings nearest = { 0 };
    JB_TRY(jb_pool_ids(arena, home, &ids, &count, err));
    for (size_t i = 0; i < count; i++) {
        jb_strings found = { 0 };
        if (differences_from(arena, home, ids[i], terms, &found) &&
            (!nearest.count || found.count < nearest.count))
            nearest = found;
    }
    if (!nearest.count)
        return jb_fail(err, JB_E_DENIED,
                       "no pool is served: start " SERVE
                       " with this run's options, or drop --pool");
    const char *text = nearest.items[0];
    for (size_t i = 1; i < jb_min(nearest.count, DIFFERENCES_SHOWN); i++)
        text = jb_arena_format(arena, "%s; %s", text, nearest.items[i]);
    if (nearest.count > DIFFERENCES_SHOWN)
        text = jb_arena_format(arena, "%s; and %zu more", text, nearest.count - DIFFERENCES_SHOWN);
    return jb_fail(err, JB_E_DENIED,
                   "no pool is warmed for this run (§15): %.850s: give " SERVE
                   " the same options and folder, or drop --pool",
                   text);
}

/* JB_E_NOT_FOUND when nobody listens. */
static jb_status dial(const jb_folder *folder, int *line, jb_error *err)
{
    struct sockaddr_un address = jb_pool_address(folder);
    struct timeval patience = { ANSWER_S, 0 };
    jb_fd_drop(line);
    *line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*line < 0 || setsockopt(*line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(*line, (struct sockaddr *)&address, sizeof address) < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? jb_fail(err, JB_E_NOT_FOUND, "the pool is not served")
                   : jb_folder_fail(folder, "reach", JB_POOL_SOCKET_NAME, err);
    if (!jb_pool_own_peer(*line))
        return jb_fail(err, JB_E_DENIED,
                       "%s/" JB_POOL_SOCKET_NAME " is served by another user, or from outside this "
                       "PID namespace: start " SERVE " yourself, here",
                       folder->path);
    return JB_OK;
}

static jb_status await_offer(int line, jb_notice *notice, offered *slot, jb_error *err)
{
    struct pollfd wait = { line, POLLIN, 0 };
    if (poll(&wait, 1, NOTICE_MS) == 0) {
        if (notice)
            notice("the pool has no slot ready: waiting up to %d s for one", PATIENCE_MS / 1000);
        if (poll(&wait, 1, PATIENCE_MS) == 0)
            return jb_fail(err, JB_E_DENIED, "the pool warmed no slot in time: drop --pool");
    }
    if (!jb_parcel_receive(line, &slot->offer, sizeof slot->offer, slot->fds, JB_OFFER_FDS))
        return errno == EPROTO
                   ? jb_fail(err, JB_E_DENIED, "the pool is another build's: start " SERVE " again")
               : errno == EPIPE ? jb_fail(err, JB_E_DENIED, "the pool stopped before it had a slot")
                                : jb_fail_errno(err, "cannot take a slot from the pool");
    const jb_error *failure = &slot->offer.failure;
    if (failure->status != JB_OK)
        return jb_fail(err, JB_E_DENIED, "the pool has no slot for this run: %.900s",
                       failure->text);
    return JB_OK;
}

/* What differs, or NULL. */
static const char *compare(jb_arena *arena, const offered *slot, const jb_bytes *facts, size_t kind)
{
    if (jb_id_equal(slot->offer.facts[kind], jb_id_of(facts[kind])))
        return NULL;
    jb_bytes theirs = { 0 };
    jb_error ignored;
    if (jb_file_read(arena, AT_FDCWD, jb_fd_link(slot->fds[JB_JAIL_FDS + kind]).text, 256 * JB_MIB,
                     &theirs, &ignored) != JB_OK)
        return "what cannot be read";
    return jb_pool_facts_compare(arena, theirs, facts[kind]);
}

static void give_back(int line)
{
    static const char word = JB_SLOT_RETURN;
    send(line, &word, 1, MSG_NOSIGNAL);
}

/* A slot that is stale is evicted, by hanging up. But one that was warmed after `since_us` has seen
 * the host as this run did, so the next would differ too. */
static jb_status take_fresh(jb_arena *arena, const jb_folder *folder, const jb_pool_terms *terms,
                            jb_plan *plan, jb_notice *notice, int *line, jb_jail **jail,
                            jb_error *err)
{
    uint64_t since_us = jb_steady_us();
    jb_bytes facts[JB_POOL_FACTS];
    JB_TRY(dial(folder, line, err));
    JB_TRY(jb_pool_facts_of(arena, plan, facts, err));
    for (;;) {
        JB_AUTO(offered_drop) offered slot;
        memset(slot.fds, -1, sizeof slot.fds);
        JB_TRY(await_offer(*line, notice, &slot, err));
        const char *what = compare(arena, &slot, facts, JB_POOL_PROCESS);
        if (!what && !jb_id_equal(slot.offer.environment, terms->environment))
            what = "the environment";
        if (what) {
            give_back(*line);
            return jb_fail(err, JB_E_DENIED,
                           "this run and the pool differ in %s: start " SERVE
                           " as you start the run, or drop --pool",
                           what);
        }
        what = compare(arena, &slot, facts, JB_POOL_JAIL);
        const jb_place *stale = what ? NULL : jb_jail_find_stale(slot.fds, &plan->jail.layout);
        if (!what && !stale) {
            plan->jail.layout.booted_s = slot.offer.jail.booted_s;
            plan->pool = line;
            *jail = jb_jail_unpack(arena, &slot.offer.jail, slot.fds);
            return jb_arena_check(arena, err);
        }
        if (slot.offer.begun_us > since_us) {
            give_back(*line);
            return jb_fail(err, JB_E_DENIED,
                           "this run's jail and the pool's differ in %.300s: give " SERVE
                           " the same options and PROGRAM, or drop --pool",
                           stale ? stale->path : what);
        }
        JB_TRY(dial(folder, line, err));
    }
}

jb_status jb_pool_take(jb_arena *arena, const jb_folder *home, const jb_request *request,
                       jb_plan *plan, jb_notice *notice, int *line, jb_jail **jail, jb_error *err)
{
    jb_pool_terms terms;
    JB_TRY(jb_slot_admits(plan, err));
    JB_TRY(jb_pool_terms_of(arena, request, plan, &terms, err));
    JB_AUTO(jb_folder_drop) jb_folder folder = { .fd = -1 };
    jb_status status = jb_pool_folder_open(arena, home, terms.id, false, &folder, err);
    if (status == JB_OK)
        status = take_fresh(arena, &folder, &terms, plan, notice, line, jail, err);
    return status == JB_E_NOT_FOUND ? refuse_terms(arena, home, &terms, err) : status;
}
