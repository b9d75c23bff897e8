#include "host/relay.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/number.h"
#include "host/fd.h"

jb_port jb_port_borrow(int fd, int access)
{
    struct stat info;
    if (fstat(fd, &info) < 0 || !(S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode) || isatty(fd)))
        return (jb_port){ fd, JB_PORT_DIRECT, false };
    if (S_ISSOCK(info.st_mode))
        return (jb_port){ fd, JB_PORT_SOCKET, false };
    /* Opened anew, a terminal's master would be another terminal, and a FIFO that has no writer
     * left would never show its end. */
    unsigned number = 0;
    bool reopens = S_ISFIFO(info.st_mode) ? access == O_WRONLY : ioctl(fd, TIOCGPTN, &number) < 0;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = reopens ? open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    return own >= 0 ? (jb_port){ own, JB_PORT_DIRECT, true }
                    : (jb_port){ fd, JB_PORT_CAUTIOUS, false };
}

static void release(jb_port *port, bool *in_use)
{
    if (*in_use && port->owned)
        jb_fd_drop(&port->fd);
    *in_use = false;
}

void jb_relay_open(jb_arena *arena, jb_relay *relay, jb_port from, jb_port to, bool hashed)
{
    *relay = (jb_relay){
        .from = from,
        .to = to,
        .reading = true,
        .writing = true,
        .block = jb_arena_raw(arena, JB_RELAY_BLOCK_BYTES),
        .hasher = hashed ? jb_arena_raw(arena, sizeof *relay->hasher) : NULL,
    };
    if (relay->hasher)
        blake3_hasher_init(relay->hasher);
    if (arena->failed)
        jb_relay_close(relay);
}

void jb_relay_abandon(jb_relay *relay)
{
    release(&relay->to, &relay->writing);
}

void jb_relay_close(jb_relay *relay)
{
    release(&relay->from, &relay->reading);
    release(&relay->to, &relay->writing);
}

static bool has_backlog(const jb_relay *relay)
{
    return relay->writing && relay->sent < relay->len;
}

void jb_relay_lend(jb_relay *relay)
{
    /* A pipe of one page is writable only when it is empty. */
    if (relay->writing && fcntl(relay->to.fd, F_SETPIPE_SZ, 1) > 0)
        relay->lend_more = JB_MIB;
}

void jb_relay_settle(jb_relay *relay, size_t unread)
{
    size_t taken = jb_left(relay->lent, unread);
    relay->lent = 0;
    if (taken && poll(&(struct pollfd){ relay->from.fd, POLLIN, 0 }, 1, 0) == 1 &&
        read(relay->from.fd, relay->block, taken) < 0)
        jb_relay_close(relay);
}

static void lend(jb_relay *relay)
{
    if (relay->lent) {
        relay->lend_more = jb_left(relay->lend_more, jb_max(relay->lent, PIPE_BUF));
        jb_relay_settle(relay, 0);
    }
    if (!relay->lend_more) {
        fcntl(relay->to.fd, F_SETPIPE_SZ, JB_RELAY_BLOCK_BYTES);
        return;
    }
    ssize_t shown = tee(relay->from.fd, relay->to.fd, JB_RELAY_BLOCK_BYTES, SPLICE_F_NONBLOCK);
    if (shown > 0)
        relay->lent = (size_t)shown;
    else if (shown == 0)
        jb_relay_close(relay);
    else if (poll(&(struct pollfd){ relay->to.fd, POLLOUT, 0 }, 1, 0) == 0 || errno != EAGAIN)
        relay->lend_more = 0; /* the reader has filled its own pipe, or this one cannot lend */
}

struct pollfd jb_relay_wait(const jb_relay *relay)
{
    if (has_backlog(relay) || relay->lent)
        return (struct pollfd){ relay->to.fd, POLLOUT, 0 };
    return (struct pollfd){ relay->reading ? relay->from.fd : -1, POLLIN, 0 };
}

/* False when there is nothing for now. */
static bool fill(jb_relay *relay)
{
    ssize_t got = relay->from.kind == JB_PORT_SOCKET
                      ? recv(relay->from.fd, relay->block, JB_RELAY_BLOCK_BYTES, MSG_DONTWAIT)
                      : read(relay->from.fd, relay->block, JB_RELAY_BLOCK_BYTES);
    relay->sent = 0;
    relay->len = got < 0 ? 0 : (size_t)got;
    relay->read_bytes += relay->len;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    relay->read_errno = got < 0 ? errno : 0;
    if (got < 0 && relay->hasher && errno != EIO) /* which is how a terminal ends */
        relay->write_errno = errno;
    if (got <= 0)
        jb_relay_close(relay);
    else if (relay->hasher)
        blake3_hasher_update(relay->hasher, relay->block, relay->len);
    return true;
}

/* The unit meets a failed write as a closed pipe. What it had written by then is still hashed. */
static void break_stream(jb_relay *relay)
{
    relay->write_errno = errno;
    jb_relay_abandon(relay);
    if (!relay->from.owned)
        return;
    int waiting = 0;
    if (relay->hasher && ioctl(relay->from.fd, FIONREAD, &waiting) == 0)
        while (waiting > 0 && relay->reading && fill(relay))
            waiting -= (int)relay->len;
    jb_relay_close(relay);
}

static void flush(jb_relay *relay)
{
    const uint8_t *rest = relay->block + relay->sent;
    size_t len = relay->len - relay->sent;
    ssize_t put = relay->to.kind == JB_PORT_SOCKET
                      ? send(relay->to.fd, rest, len, MSG_DONTWAIT | MSG_NOSIGNAL)
                      : write(relay->to.fd, rest,
                              relay->to.kind == JB_PORT_CAUTIOUS ? jb_min(len, PIPE_BUF) : len);
    if (put >= 0)
        relay->sent += (size_t)put;
    else if (errno != EAGAIN && errno != EINTR)
        break_stream(relay);
}

jb_bytes jb_relay_step(jb_relay *relay)
{
    if (relay->lend_more) {
        lend(relay);
        return (jb_bytes){ 0 };
    }
    if (has_backlog(relay)) {
        flush(relay);
        return (jb_bytes){ 0 };
    }
    if (!relay->reading || !fill(relay))
        return (jb_bytes){ 0 };
    jb_bytes fresh = jb_bytes_of(relay->block, relay->len);
    if (has_backlog(relay) && relay->to.kind != JB_PORT_CAUTIOUS)
        flush(relay);
    return fresh;
}

void jb_relay_take_rest(jb_relay *relay)
{
    while (relay->reading && !has_backlog(relay))
        if (!fill(relay))
            jb_relay_close(relay);
}
