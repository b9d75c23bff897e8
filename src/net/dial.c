#include "net/dial.h"

#include <netinet/tcp.h>

#include "host/clock.h"
#include "host/fd.h"
#include "host/socket.h"

enum { HEAD_START_US = 250000 };

/* That this host lacks a family says less than what a server of the other answered. */
static void note_failure(jb_dial *dial, int os_errno)
{
    bool unroutable =
        os_errno == ENETUNREACH || os_errno == EAFNOSUPPORT || os_errno == EADDRNOTAVAIL;
    if (!dial->os_errno || !unroutable)
        dial->os_errno = os_errno;
    dial->next_us = 0;
}

/* Returns a socket that is connecting, or -1 with errno set. */
static int start(const jb_dial *dial, jb_address address)
{
    int family = jb_family_of(address);
    JB_AUTO(jb_fd_drop)
    int fd = dial->inside ? jb_jail_socket(dial->inside, family)
                          : socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && dial->inside)
        jb_socket_unpace(fd);
    jb_sockaddr to = jb_sockaddr_of((jb_peer){ address, dial->port }, family);
    return fd >= 0 && (connect(fd, &to.any, to.len) == 0 || errno == EINPROGRESS) ? jb_fd_take(&fd)
                                                                                  : -1;
}

static int win(jb_dial *dial, jb_poller *poller, int fd, jb_watched *far)
{
    jb_dial_drop(dial, poller);
    jb_socket_tune(fd);
    return jb_watched_take(poller, far, fd, JB_STREAM_EVENTS) ? 0 : errno;
}

int jb_dial_advance(jb_dial *dial, jb_poller *poller, jb_watched *far)
{
    bool waiting = false;
    for (size_t i = 0; i < dial->started; i++) {
        jb_watched *attempt = &dial->attempts[i];
        if (attempt->fd < 0 || !attempt->events) {
            waiting = waiting || attempt->fd >= 0;
            continue;
        }
        /* A server that accepted and has already hung up may have left bytes to read. */
        int os_errno = attempt->events & EPOLLERR && !jb_socket_unread(attempt->fd)
                           ? jb_socket_get(attempt->fd, SOL_SOCKET, SO_ERROR)
                           : 0;
        if (!os_errno)
            return win(dial, poller, jb_watched_release(poller, attempt), far);
        note_failure(dial, os_errno);
        jb_watched_drop(poller, attempt);
    }
    uint64_t now_us = jb_steady_us();
    while (dial->started < dial->addresses.count && now_us >= dial->next_us) {
        dial->next_us = now_us + HEAD_START_US;
        jb_watched *attempt = &dial->attempts[dial->started];
        *attempt = (jb_watched){ .fd = -1, .wake = far->wake, .owner = far->owner };
        int fd = start(dial, dial->addresses.items[dial->started++]);
        /* On the loopback the handshake is usually over already. */
        if (fd >= 0 && jb_socket_state(fd) == TCP_ESTABLISHED)
            return win(dial, poller, fd, far);
        if (jb_watched_take(poller, attempt, fd, EPOLLOUT))
            waiting = true;
        else
            note_failure(dial, errno);
    }
    if (dial->started < dial->addresses.count)
        jb_poller_wake_by(poller, dial->next_us);
    return waiting ? EINPROGRESS : dial->os_errno ? dial->os_errno : EHOSTUNREACH;
}

void jb_dial_drop(jb_dial *dial, jb_poller *poller)
{
    for (size_t i = 0; i < dial->started; i++)
        jb_watched_drop(poller, &dial->attempts[i]);
}
