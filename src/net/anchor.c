#include "net/anchor.h"

#include <poll.h>

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"
#include "net/resolver.h"

jb_status jb_anchor_receive(jb_anchor_wire *wire, jb_bytes *line, jb_error *err)
{
    *line = (jb_bytes){ 0 };
    ssize_t got = recv(wire->fd, wire->held + wire->len, sizeof wire->held - wire->len, 0);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot receive");
    if (got == 0)
        return jb_fail(err, JB_E_SYSTEM, "the other end hung up");
    wire->len += (size_t)got;
    const uint8_t *end = memchr(wire->held, '\n', wire->len);
    if (!end && wire->len == sizeof wire->held)
        return jb_fail(err, JB_E_MALFORMED, "a line is longer than %zu bytes", sizeof wire->held);
    if (!end)
        return JB_OK;
    if (end + 1 != wire->held + wire->len)
        return jb_fail(err, JB_E_MALFORMED, "a line came out of turn");
    *line = jb_bytes_of(wire->held, wire->len);
    wire->len = 0;
    return JB_OK;
}

/* All of an exchange is less than a socket's least buffer, so a send never has to wait. */
jb_status jb_anchor_send(jb_arena *arena, const jb_anchor_wire *wire, const jb_json *message,
                         jb_error *err)
{
    jb_buffer line = jb_buffer_in(arena);
    JB_TRY(jb_jcs_append(&line, message, err));
    jb_buffer_add_byte(&line, '\n');
    JB_TRY(jb_arena_check(arena, err));
    errno = ENOBUFS;
    if (send(wire->fd, line.data, line.len, MSG_NOSIGNAL) != (ssize_t)line.len)
        return jb_fail_errno(err, "cannot send");
    return JB_OK;
}

static jb_status await(int fd, short event, uint64_t deadline_us, jb_error *err)
{
    for (uint64_t left_us; (left_us = jb_left(deadline_us, jb_steady_us())) > 0;) {
        int ready = poll(&(struct pollfd){ fd, event, 0 }, 1, (int)(left_us / 1000) + 1);
        if (ready > 0)
            return JB_OK;
        if (ready < 0 && errno != EINTR)
            return jb_fail_errno(err, "cannot wait");
    }
    return jb_fail(err, JB_E_SYSTEM, "it did not answer within %d s", JB_ANCHOR_PATIENCE_S);
}

static jb_status connect_to(jb_peer peer, uint64_t deadline_us, int *out, jb_error *err)
{
    int family = jb_family_of(peer.address);
    jb_sockaddr to = jb_sockaddr_of(peer, family);
    JB_AUTO(jb_fd_drop) int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, &to.any, to.len) < 0 && errno != EINPROGRESS))
        return jb_fail_errno(err, "cannot connect");
    JB_TRY(await(fd, POLLOUT, deadline_us, err));
    errno = jb_socket_get(fd, SOL_SOCKET, SO_ERROR);
    if (errno)
        return jb_fail_errno(err, "cannot connect");
    jb_socket_tune(fd);
    *out = jb_fd_take(&fd);
    return JB_OK;
}

static jb_status dial(const jb_lookup *lookup, const jb_endpoint *endpoint, uint64_t *deadline_us,
                      int *out, jb_error *err)
{
    jb_resolution found = { 0 };
    if (!jb_addresses_known(endpoint, false, &found.addresses))
        found = jb_lookup_resolve(lookup, endpoint->host);
    if (found.failure)
        return jb_fail(err, JB_E_SYSTEM, "cannot look it up: %s",
                       jb_lookup_failure_text(found.failure));
    uint64_t patience_us = JB_ANCHOR_PATIENCE_S * UINT64_C(1000000);
    *deadline_us = jb_steady_us() + patience_us;
    jb_status status = JB_E_SYSTEM;
    /* An address that swallows the attempt must leave time for the next. */
    for (size_t i = 0; i < found.addresses.count && status != JB_OK; i++) {
        uint64_t sooner_us = jb_min(*deadline_us, jb_steady_us() + patience_us / 4);
        status = connect_to((jb_peer){ found.addresses.items[i], endpoint->port },
                            i + 1 < found.addresses.count ? sooner_us : *deadline_us, out, err);
    }
    return status;
}

static jb_status converse(jb_arena *arena, jb_anchor_wire *wire, const jb_json *message,
                          uint64_t deadline_us, jb_bytes *reply, jb_error *err)
{
    JB_TRY(jb_anchor_send(arena, wire, message, err));
    do {
        JB_TRY(await(wire->fd, POLLIN, deadline_us, err));
        JB_TRY(jb_anchor_receive(wire, reply, err));
    } while (!reply->len);
    /* What is parsed may borrow from it. */
    reply->data = (const uint8_t *)jb_arena_text(arena, *reply);
    return jb_arena_check(arena, err);
}

jb_status jb_anchor_ask(jb_arena *arena, const jb_lookup *lookup, const jb_endpoint *endpoint,
                        const jb_anchor_visit *visit, jb_json **out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    uint64_t deadline_us = 0;
    JB_TRY(dial(lookup, endpoint, &deadline_us, &fd, err));
    jb_anchor_wire wire = { .fd = fd };
    jb_bytes reply = { 0 };
    JB_TRY(converse(arena, &wire, jb_anchor_request(arena, visit), deadline_us, &reply, err));
    for (int round = 0; round < JB_ANCHOR_ROUNDS; round++) {
        jb_json *answer = NULL;
        JB_TRY(jb_anchor_answer(arena, visit, reply, &answer, err));
        JB_TRY(converse(arena, &wire, answer, deadline_us, &reply, err));
    }
    return jb_anchor_conclude(arena, visit, reply, out, err);
}
