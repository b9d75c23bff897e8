#include "tls/connection.h"

#include <sys/socket.h>

#include "base/number.h"
#include "core/origin.h"
#include "tls/channel.h"
#include "tls/exchange.h"
#include "tls/request.h"

enum { HANDSHAKE_S = 15, LINGER_S = 5, TAIL_SILENCE_US = 250000, SECOND_US = 1000000 };
enum { READ_SIZE = 16384, QUEUE_FULL = 32768, ROUNDS_MAX = 8 };
enum { TLS_HANDSHAKE_RECORD = 0x16 };

static const unsigned char alpn[] = "\x08http/1.1";

struct jb_connection {
    jb_boundary *boundary;
    jb_route route;
    bool loopback;
    jb_channel unit, upstream;
    jb_exchange exchange;
    uint64_t deadline_us; /* for the handshake under way, or for lingering */
    uint64_t heard_us;    /* when the upstream was last not silent */
    bool lingering;
};

static void tell_user(jb_connection *c, const jb_error *what)
{
    enum { HTTP_PORT = 80 };
    jb_origin asked = { .secure = false };
    if (c->route.plain_origin && what->status == JB_E_DENIED &&
        jb_request_host(&c->exchange.request, HTTP_PORT, &asked.endpoint) &&
        !jb_route_leads_to(&c->route, &asked.endpoint))
        jb_notice_denial(&c->boundary->notices, jb_origin_format(&asked).text);
    else
        jb_notice_text(&c->boundary->notices, &c->route.destination, what->text);
}

/* The handshake goes on whatever the name, with a certificate for the true destination only. A
 * client that accepts it then learns why from a 421. */
static int on_server_name(SSL *tls, int *alert, void *unused)
{
    (void)alert, (void)unused;
    jb_connection *c = SSL_get_app_data(tls);
    const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    if (jb_route_check_sni(&c->route, name, &c->exchange.objection) != JB_OK) {
        jb_error told = c->exchange.objection;
        jb_error_prefix(&told, "request refused");
        tell_user(c, &told);
    }
    return SSL_TLSEXT_ERR_OK;
}

static int on_alpn(SSL *tls, const unsigned char **out, unsigned char *out_len,
                   const unsigned char *offers, unsigned len, void *unused)
{
    (void)tls, (void)unused;
    int found =
        SSL_select_next_proto((unsigned char **)out, out_len, alpn, sizeof alpn - 1, offers, len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* With neither resumption nor renegotiation, the one handshake settles who the peer is. */
static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    return context;
}

jb_status jb_boundary_prepare(jb_boundary *boundary, jb_error *err)
{
    JB_TRY(jb_authority_make(&boundary->authority, boundary->injections, boundary->injection_count,
                             err));
    boundary->as_server = new_context(TLS_server_method());
    boundary->as_client = new_context(TLS_client_method());
    if (!boundary->as_server || !boundary->as_client ||
        SSL_CTX_set_alpn_protos(boundary->as_client, alpn, sizeof alpn - 1) != 0)
        return jb_fail_openssl(err, "set up TLS");
    SSL_CTX_set_tlsext_servername_callback(boundary->as_server, on_server_name);
    SSL_CTX_set_alpn_select_cb(boundary->as_server, on_alpn, NULL);
    jb_roots_require(&boundary->roots, boundary->as_client);
    return JB_OK;
}

jb_connection *jb_connection_new(jb_boundary *boundary, const jb_tls_connection *order, int unit_fd,
                                 int upstream_fd, uint64_t now_us)
{
    jb_connection *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->boundary = boundary;
    c->loopback = order->loopback;
    c->unit.fd = unit_fd;
    c->upstream.fd = upstream_fd;
    c->deadline_us = now_us + (uint64_t)HANDSHAKE_S * SECOND_US;
    jb_route_choose(boundary->injections, order->plain_origin ? 0 : boundary->injection_count,
                    &order->destination, &c->route);
    c->route.plain_origin = c->unit.open = order->plain_origin;
    c->route.alias = order->alias;
    jb_exchange_init(&c->exchange, &c->route);
    return c;
}

void jb_connection_free(jb_connection *c)
{
    if (!c)
        return;
    jb_channel_drop(&c->unit);
    jb_channel_drop(&c->upstream);
    jb_exchange_drop(&c->exchange);
    free(c);
}

static jb_status start_server(jb_connection *c, jb_error *err)
{
    SSL *tls = c->unit.tls = SSL_new(c->boundary->as_server);
    if (!tls || !SSL_set_fd(tls, c->unit.fd) || !SSL_set_app_data(tls, c))
        return jb_fail_openssl(err, "start TLS");
    SSL_set_accept_state(tls);
    c->exchange.over_tls = true;
    return jb_authority_certify(&c->boundary->authority, &c->route.destination, tls, err);
}

static jb_status open_unit(jb_connection *c, uint64_t now_us, jb_error *err)
{
    int first = c->unit.tls ? -1 : jb_channel_peek(&c->unit);
    if (first == TLS_HANDSHAKE_RECORD) {
        JB_TRY(start_server(c, err));
    } else if (first >= 0) {
        c->unit.open = true;
        if (!c->loopback)
            jb_error_set(&c->exchange.objection, JB_E_MALFORMED,
                         "a credential goes over plain HTTP only to loopback: use https");
    }
    if (c->unit.tls && jb_channel_handshake(&c->unit, err) != JB_OK) {
        jb_error_prefix(err, "TLS with the program failed");
        return jb_error_append(err, "it needs TLS 1.2 or later, and to trust its SSL_CERT_FILE");
    }
    if (c->unit.tls && !c->unit.open && now_us >= c->deadline_us)
        return jb_fail(err, JB_E_SYSTEM, "TLS with the program took over %d s", HANDSHAKE_S);
    return JB_OK;
}

static jb_status start_client(jb_connection *c, jb_error *err)
{
    jb_bare_host host = jb_bare_host_of(&c->route.destination);
    SSL *tls = c->upstream.tls = SSL_new(c->boundary->as_client);
    if (!tls || !SSL_set_fd(tls, c->upstream.fd))
        return jb_fail_openssl(err, "start TLS");
    SSL_set_connect_state(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    X509_VERIFY_PARAM *expected = SSL_get0_param(tls);
    bool named = c->route.destination.kind == JB_HOST_NAME
                     ? X509_VERIFY_PARAM_set1_host(expected, host.text, 0) &&
                           SSL_set_tlsext_host_name(tls, host.text)
                     : X509_VERIFY_PARAM_set1_ip_asc(expected, host.text);
    return named ? JB_OK : jb_fail_openssl(err, "name the server");
}

/* §5.3: the request waits in its queue until the channel is open, and so the server verified. */
static jb_status open_upstream(jb_connection *c, uint64_t now_us, jb_error *err)
{
    if (!c->unit.tls) {
        c->upstream.open = true;
        return JB_OK;
    }
    if (!c->upstream.tls) {
        JB_TRY(start_client(c, err));
        c->deadline_us = now_us + (uint64_t)HANDSHAKE_S * SECOND_US;
    }
    jb_status status = jb_channel_handshake(&c->upstream, err);
    if (status == JB_E_DENIED) {
        jb_error_prefix(err, "the server's certificate is not trusted");
        return jb_error_append(err, "no secret was sent; name a private CA in SSL_CERT_FILE");
    }
    if (status != JB_OK)
        return jb_error_prefix(err, "TLS with the server failed");
    if (!c->upstream.open && now_us >= c->deadline_us)
        return jb_fail(err, JB_E_SYSTEM, "TLS with the server took over %d s", HANDSHAKE_S);
    return JB_OK;
}

/* The functions from here on return whether they moved anything. */

static bool read_unit(jb_connection *c)
{
    jb_exchange *x = &c->exchange;
    uint8_t input[READ_SIZE];
    if (!jb_exchange_wants_unit(x) || jb_queue_len(&x->to_upstream) >= QUEUE_FULL)
        return false;
    size_t len = jb_channel_read(&c->unit, input, sizeof input);
    if (len > 0)
        jb_exchange_from_unit(x, jb_bytes_of(input, len));
    if (c->unit.ended)
        jb_exchange_unit_ended(x);
    return len > 0 || c->unit.ended;
}

static bool read_upstream(jb_connection *c, uint64_t now_us)
{
    jb_exchange *x = &c->exchange;
    uint8_t input[READ_SIZE];
    if (c->upstream.ended)
        return false;
    if (jb_queue_len(&x->to_unit) >= QUEUE_FULL) {
        c->heard_us = now_us;
        return false;
    }
    size_t len = jb_channel_read(&c->upstream, input, sizeof input);
    if (len > 0) {
        c->heard_us = now_us;
        jb_exchange_from_upstream(x, jb_bytes_of(input, len));
    } else if (c->upstream.ended) {
        jb_exchange_upstream_ended(x, !c->upstream.broke);
    } else if (now_us - c->heard_us >= TAIL_SILENCE_US) {
        jb_exchange_release_tail(x);
    }
    return len > 0 || c->upstream.ended;
}

/* A peer that has stopped reading may still have an answer for us, so its bytes are discarded. */
static bool flush(jb_channel *channel, jb_queue *queue, bool closed, bool properly)
{
    size_t len = queue->failed ? 0 : jb_queue_len(queue);
    size_t sent = len > 0 && !channel->shut ? jb_channel_write(channel, jb_queue_bytes(queue)) : 0;
    sent = channel->shut ? len : sent;
    jb_queue_skip(queue, sent);
    if (closed && jb_queue_len(queue) == 0 && !channel->shut)
        jb_channel_shut(channel, properly);
    return sent > 0;
}

/* The upstream hears nothing, not even a handshake, until a request has passed every check. */
static bool serve_upstream(jb_connection *c, uint64_t now_us)
{
    jb_exchange *x = &c->exchange;
    jb_error err;
    if (!c->upstream.open && jb_queue_len(&x->to_upstream) > 0 &&
        open_upstream(c, now_us, &err) != JB_OK)
        jb_exchange_upstream_failed(x, &err);
    if (x->abandoned || (!c->upstream.open && !c->upstream.tls && x->up == JB_FLOW_CLOSED))
        jb_channel_drop(&c->upstream);
    if (c->upstream.open) {
        bool wrote = flush(&c->upstream, &x->to_upstream, x->up == JB_FLOW_CLOSED, !c->unit.broke);
        return read_upstream(c, now_us) || wrote;
    }
    if (!c->upstream.ended && !c->upstream.tls && jb_channel_peek(&c->upstream) < 0 &&
        c->upstream.ended)
        jb_exchange_upstream_ended(x, true);
    return false;
}

static bool relay(jb_connection *c, uint64_t now_us)
{
    jb_exchange *x = &c->exchange;
    bool moved = read_unit(c);
    moved |= serve_upstream(c, now_us);
    if (x->fault.status != JB_OK)
        tell_user(c, &x->fault);
    x->fault.status = JB_OK;
    return flush(&c->unit, &x->to_unit, x->down == JB_FLOW_CLOSED, !x->cut_short) || moved;
}

/* Closing on unread bytes would reset the connection, and the unit could lose our last answer. */
static bool linger(jb_connection *c)
{
    uint8_t unwanted[READ_SIZE];
    ssize_t got = recv(c->unit.fd, unwanted, sizeof unwanted, 0);
    c->unit.ended = got == 0 || (got < 0 && errno != EAGAIN);
    return got > 0;
}

static bool advance_relay(jb_connection *c, uint64_t now_us, bool *moved)
{
    jb_exchange *x = &c->exchange;
    for (int round = 0; round < ROUNDS_MAX && *moved; round++)
        *moved = relay(c, now_us);
    if (!*moved) {
        jb_queue_rest(&x->to_upstream);
        jb_queue_rest(&x->to_unit);
    }
    if (c->unit.shut && (c->upstream.shut || x->abandoned)) {
        jb_channel_drop(&c->upstream);
        c->lingering = true;
        c->deadline_us = now_us + (uint64_t)LINGER_S * SECOND_US;
    }
    return !c->unit.deaf && !x->to_unit.failed && !x->to_upstream.failed;
}

bool jb_connection_advance(jb_connection *c, uint64_t now_us, uint64_t *wake_us)
{
    jb_error err;
    bool moved = true;
    if (!c->unit.open && open_unit(c, now_us, &err) != JB_OK) {
        tell_user(c, &err);
        return false;
    }
    if (c->unit.open && !c->lingering && !advance_relay(c, now_us, &moved))
        return false;
    if (!c->unit.open || c->lingering) {
        *wake_us = c->lingering && linger(c) ? now_us : c->deadline_us;
        return !c->unit.ended && now_us < c->deadline_us;
    }
    if (moved)
        *wake_us = now_us;
    else if (c->upstream.tls && !c->upstream.open)
        *wake_us = c->deadline_us;
    else if (jb_exchange_holds_tail(&c->exchange))
        *wake_us = c->heard_us + TAIL_SILENCE_US;
    else
        *wake_us = UINT64_MAX;
    return true;
}
