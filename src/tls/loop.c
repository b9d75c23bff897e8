#include "tls/loop.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"

enum { CONTROL = JB_CONNECTIONS_MAX, EVENTS_MAX = 64, WAIT_MS_MAX = 60000 };

typedef struct {
    jb_boundary *boundary;
    int poller;
    jb_connection *connections[JB_CONNECTIONS_MAX];
    uint64_t wake_us[JB_CONNECTIONS_MAX];
    uint32_t slots_used; /* none is taken from here on */
} event_loop;

static bool watch(const event_loop *loop, int fd, uint32_t events, uint32_t slot)
{
    struct epoll_event event = { .events = events, .data.u32 = slot };
    return epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool adopt(const event_loop *loop, int fd, uint32_t slot)
{
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* fails unless it is TCP */
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
           watch(loop, fd, EPOLLIN | EPOLLOUT | EPOLLET, slot);
}

/* Returns false when the Supervisor has gone. */
static bool take_connection(event_loop *loop)
{
    jb_tls_connection order = { 0 };
    int fds[2];
    jb_error err;
    jb_status status = jb_control_receive(&order, sizeof order, fds, JB_COUNT(fds), &err);
    if (status == JB_E_NOT_FOUND)
        return false;
    uint32_t slot = 0;
    while (slot < JB_CONNECTIONS_MAX && loop->connections[slot])
        slot++;
    jb_connection *connection = NULL;
    if (status == JB_OK && slot < JB_CONNECTIONS_MAX && adopt(loop, fds[0], slot) &&
        adopt(loop, fds[1], slot))
        connection = jb_connection_new(loop->boundary, &order, fds[0], fds[1], jb_steady_us());
    if (connection) {
        loop->connections[slot] = connection;
        loop->wake_us[slot] = 0;
        loop->slots_used = (uint32_t)jb_max(loop->slots_used, slot + 1);
        return true;
    }
    /* The kernel withholds descriptors for which there is no room, which spoils the message. */
    jb_error_set(&err, JB_E_SYSTEM,
                 "a connection was dropped: at most %d can carry credentials or plain HTTP at "
                 "once, and fewer "
                 "when open files or memory run short",
                 JB_CONNECTIONS_MAX);
    jb_notice_text(&loop->boundary->notices, &order.destination, err.text);
    for (size_t i = 0; status == JB_OK && i < JB_COUNT(fds); i++)
        close(fds[i]);
    return true;
}

/* Returns how many milliseconds may pass before a connection is due. */
static int advance_due(event_loop *loop)
{
    uint64_t now_us = jb_steady_us();
    uint64_t next_us = UINT64_MAX;
    for (uint32_t slot = 0; slot < loop->slots_used; slot++) {
        jb_connection **connection = &loop->connections[slot];
        if (*connection && loop->wake_us[slot] <= now_us) {
            now_us = jb_steady_us();
            if (!jb_connection_advance(*connection, now_us, &loop->wake_us[slot])) {
                jb_connection_free(*connection);
                *connection = NULL;
            }
        }
        if (*connection)
            next_us = jb_min(next_us, loop->wake_us[slot]);
    }
    return next_us <= now_us ? 0 : (int)jb_min((next_us - now_us) / 1000 + 1, WAIT_MS_MAX);
}

jb_status jb_loop_run(jb_boundary *boundary, int poller, jb_error *err)
{
    event_loop loop = { .boundary = boundary, .poller = poller };
    if (!watch(&loop, JB_TLS_CONTROL_FD, EPOLLIN, CONTROL))
        return jb_fail_errno(err, "watch the Supervisor");
    for (;;) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_pwait(poller, events, EVENTS_MAX, advance_due(&loop), NULL);
        if (count < 0 && errno != EINTR)
            return jb_fail_errno(err, "wait for connections");
        for (int i = 0; i < count; i++) {
            if (events[i].data.u32 != CONTROL)
                loop.wake_us[events[i].data.u32] = 0;
            else if (!take_connection(&loop))
                return JB_OK;
        }
    }
}
