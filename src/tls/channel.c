#include "tls/channel.h"

#include <sys/socket.h>

#include "host/fd.h"

void jb_channel_drop(jb_channel *channel)
{
    SSL_free(channel->tls);
    jb_fd_drop(&channel->fd);
    *channel = (jb_channel){ .fd = -1, .ended = true, .shut = true };
}

/* SSL_get_error reads the queue of errors, so each call on a channel starts by emptying it. */
static bool must_wait(const jb_channel *channel, int result)
{
    if (!channel->tls)
        return result < 0 && errno == EAGAIN;
    int error = SSL_get_error(channel->tls, result);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

int jb_channel_peek(jb_channel *channel)
{
    uint8_t byte = 0;
    ssize_t got = recv(channel->fd, &byte, 1, MSG_PEEK);
    channel->ended = got == 0 || (got < 0 && errno != EAGAIN);
    return got == 1 ? byte : -1;
}

jb_status jb_channel_handshake(jb_channel *channel, jb_error *err)
{
    ERR_clear_error();
    int result = SSL_do_handshake(channel->tls);
    channel->open = result == 1;
    if (channel->open || must_wait(channel, result))
        return JB_OK;
    long verdict = SSL_get_verify_result(channel->tls);
    if (verdict != X509_V_OK)
        return jb_fail(err, JB_E_DENIED, "%s", X509_verify_cert_error_string(verdict));
    return jb_fail(err, JB_E_SYSTEM, "%s", jb_openssl_reason("the connection closed"));
}

size_t jb_channel_read(jb_channel *channel, uint8_t *out, size_t size)
{
    ERR_clear_error();
    int got =
        channel->tls ? SSL_read(channel->tls, out, (int)size) : (int)read(channel->fd, out, size);
    if (got > 0)
        return (size_t)got;
    if (!must_wait(channel, got)) {
        channel->ended = true;
        channel->broke =
            channel->tls ? !(SSL_get_shutdown(channel->tls) & SSL_RECEIVED_SHUTDOWN) : got < 0;
    }
    return 0;
}

size_t jb_channel_write(jb_channel *channel, jb_bytes bytes)
{
    ERR_clear_error();
    int sent = channel->tls ? SSL_write(channel->tls, bytes.data, (int)bytes.len)
                            : (int)write(channel->fd, bytes.data, bytes.len);
    if (sent > 0)
        return (size_t)sent;
    channel->shut = channel->deaf = !must_wait(channel, sent);
    if (channel->deaf) /* or the peer could wait for the rest */
        shutdown(channel->fd, SHUT_WR);
    return 0;
}

void jb_channel_shut(jb_channel *channel, bool properly)
{
    ERR_clear_error();
    if (channel->tls && channel->open && properly) {
        int result = SSL_shutdown(channel->tls);
        if (result < 0 && SSL_get_error(channel->tls, result) == SSL_ERROR_WANT_WRITE)
            return;
    }
    shutdown(channel->fd, SHUT_WR);
    channel->shut = true;
}
