#include "supervisor/parley.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "base/text.h"
#include "broker/trap.h"
#include "core/tee_wire.h"
#include "engine/microvm/control.h"
#include "engine/microvm/vouching.h"
#include "host/clock.h"
#include "supervisor/confidential.h"
#include "supervisor/engine.h"

/* A unit that has passed a limit runs on for at most this part of the patience with a guest. */
enum { GRACE_SHARE = 6 };

jb_status jb_parley_open(jb_arena *arena, jb_parley *parley, const jb_jail *jail,
                         const char *exchange_path, jb_error *err)
{
    JB_TRY(jb_engine_fifo(arena, jail, exchange_path, JB_VM_ASKS, &parley->asks, err));
    return jb_engine_fifo(arena, jail, exchange_path, JB_VM_ANSWERS, &parley->answers, err);
}

void jb_parley_close(jb_parley *parley)
{
    if (!parley)
        return;
    jb_fd_drop(&parley->asks);
    jb_fd_drop(&parley->answers);
}

struct pollfd jb_parley_wait(const jb_parley *parley)
{
    return (struct pollfd){ parley ? parley->answers : -1, POLLIN, 0 };
}

void jb_parley_end_unit(jb_parley *parley)
{
    if (parley->asked_us || parley->ended)
        return;
    parley->asked_us = jb_steady_us();
    jb_jail_signal(parley->jail, JB_VM_END_SIGNAL);
}

void jb_parley_keep_time(jb_parley *parley)
{
    uint64_t grace_us = (uint64_t)parley->patience_s * 1000000 / GRACE_SHARE;
    if (!parley->asked_us || parley->ended || parley->overdue ||
        jb_steady_us() - parley->asked_us < grace_us)
        return;
    parley->overdue = true;
    jb_jail_end(parley->jail);
}

/* One request, until its answer. */
typedef struct {
    jb_parley *parley;
    uint64_t deadline_us;
    int quoter; /* our connection to Intel's service, which no jail can reach; or -1 */
    bool quoted;
} hearing;

static void hearing_drop(hearing *h)
{
    jb_fd_drop(&h->quoter);
    jb_jail_end(h->parley->jail);
}

/* One write, which a FIFO takes whole or not at all. */
static jb_status say(const hearing *h, jb_say_kind kind, jb_bytes head, jb_bytes rest,
                     jb_error *err)
{
    jb_say_head said = { kind, (uint32_t)(head.len + rest.len) };
    struct iovec parts[] = { { &said, sizeof said },
                             { (void *)head.data, head.len },
                             { (void *)rest.data, rest.len } };
    return writev(h->parley->asks, parts, JB_COUNT(parts)) == (ssize_t)(sizeof said + said.len)
               ? JB_OK
               : jb_fail(err, JB_E_SYSTEM, "its monitor does not listen");
}

static jb_status ask_quoter(hearing *h, jb_bytes bytes, jb_error *err)
{
    const char *path = h->parley->confidential->quote_socket;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!path || h->quoted)
        return jb_fail(err, JB_E_MALFORMED, "it asked for a quote out of turn");
    memcpy(address.sun_path, path, strlen(path));
    bool connected =
        h->quoter >= 0 ||
        ((h->quoter = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) >= 0 &&
         connect(h->quoter, (struct sockaddr *)&address, sizeof address) == 0);
    return connected && send(h->quoter, bytes.data, bytes.len, MSG_NOSIGNAL) == (ssize_t)bytes.len
               ? JB_OK
               : jb_fail_errno(err, "cannot ask %.300s for a quote", path);
}

static jb_status hear_quoter(hearing *h, jb_error *err)
{
    uint8_t bytes[JB_VM_QUOTING_MAX_BYTES];
    ssize_t got = read(h->quoter, bytes, sizeof bytes);
    if (got > 0)
        return say(h, JB_SAY_QUOTING, jb_bytes_of(bytes, (size_t)got), jb_str(""), err);
    jb_fd_drop(&h->quoter);
    h->quoted = true;
    return JB_OK;
}

/* The run is over, so nothing is granted any more. */
static void deny_call(int listener)
{
    jb_trap trap;
    if (jb_trap_receive(listener, NULL, &trap))
        jb_trap_answer(&trap, EACCES);
}

static jb_status await(hearing *h, jb_error *err)
{
    enum { ANSWERS, NEWS, CALLS, QUOTER, WAITS };
    jb_jail *jail = h->parley->jail;
    struct pollfd waits[WAITS] = {
        [ANSWERS] = jb_parley_wait(h->parley),
        [NEWS] = { jail->control, POLLIN, 0 },
        [CALLS] = { jail->listener, POLLIN, 0 },
        [QUOTER] = { h->quoter, POLLIN, 0 },
    };
    uint64_t left_ms = jb_left(h->deadline_us, jb_steady_us()) / 1000;
    if (jail->ended)
        return jb_fail(err, JB_E_SYSTEM, "it stopped");
    if (!left_ms)
        return jb_fail(err, JB_E_SYSTEM, "it did not answer in %u s", h->parley->patience_s);
    if (poll(waits, WAITS, (int)left_ms) < 0)
        return errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot wait for it");
    if (waits[NEWS].revents)
        jb_jail_hear(jail);
    if (waits[CALLS].revents & POLLIN)
        deny_call(jail->listener);
    return waits[QUOTER].revents ? hear_quoter(h, err) : JB_OK;
}

static jb_status read_all(hearing *h, void *out, size_t size, jb_error *err)
{
    for (size_t done = 0; done < size;) {
        JB_TRY(await(h, err));
        ssize_t got = read(h->parley->answers, (uint8_t *)out + done, size - done);
        done += got < 0 ? 0 : (size_t)got;
    }
    return JB_OK;
}

static jb_status hear_evidence(jb_arena *arena, hearing *h, jb_tee_evidence *out, jb_error *err)
{
    uint8_t *data = jb_arena_raw(arena, JB_VM_EVIDENCE_MAX_BYTES);
    JB_TRY(jb_arena_check(arena, err));
    for (;;) {
        jb_say_head head;
        JB_TRY(read_all(h, &head, sizeof head, err));
        if (head.len > JB_VM_EVIDENCE_MAX_BYTES)
            return jb_fail(err, JB_E_MALFORMED, "its answer has more than %d bytes",
                           JB_VM_EVIDENCE_MAX_BYTES);
        JB_TRY(read_all(h, data, head.len, err));
        jb_bytes body = jb_bytes_of(data, head.len);
        jb_tee_policy unused;
        if (head.kind == JB_SAY_EVIDENCE)
            return jb_tee_request_read(body, out, &unused, err);
        if (head.kind == JB_SAY_REFUSED)
            return jb_fail(err, JB_E_DENIED, "%.700s",
                           jb_text_printable_in(arena, jb_arena_text(arena, body)));
        if (head.kind == JB_SAY_QUOTING)
            JB_TRY(ask_quoter(h, body, err));
        else if (head.kind != JB_SAY_ENDED)
            return jb_fail(err, JB_E_MALFORMED, "it said what it should not (%u)", head.kind);
    }
}

static jb_status get_report(void *context, jb_arena *arena, const jb_witness_request *request,
                            jb_tee_evidence *out, jb_error *err)
{
    jb_parley *parley = context;
    JB_AUTO(hearing_drop)
    hearing h = { parley, jb_steady_us() + (uint64_t)parley->patience_s * 1000000, .quoter = -1 };
    if (parley->silence)
        return jb_fail(err, JB_E_SYSTEM, "%s", parley->silence);
    const jb_outcome *outcome = &request->outcome;
    jb_guest_request asked = { outcome->kind, outcome->number, outcome->breach,
                               .challenged = request->challenge != NULL };
    if (request->challenge)
        memcpy(asked.challenge, request->challenge, sizeof asked.challenge);
    JB_TRY(say(&h, JB_SAY_VOUCH, jb_bytes_of(&asked, sizeof asked), request->receipt, err));
    return hear_evidence(arena, &h, out, err);
}

jb_witness jb_parley_witness(jb_parley *parley)
{
    return (jb_witness){ get_report, parley, parley->confidential->expect };
}
