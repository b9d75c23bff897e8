#include "net/upstream.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>

#include "host/clock.h"
#include "net/state.h"
#include "net/tell.h"

enum { PATIENCE_US = 30000000 };

static const jb_endpoint *first_hop(const jb_upstream *upstream, const jb_net *net)
{
    return upstream->proxied ? &net->spec->proxy.server : &upstream->destination;
}

static void begin(jb_upstream *upstream, const jb_net *net, bool v4_first)
{
    const jb_endpoint *hop = first_hop(upstream, net);
    upstream->give_up_us = jb_steady_us() + PATIENCE_US;
    upstream->dial.port = hop->port;
    upstream->stage =
        jb_addresses_known(hop, v4_first, &upstream->dial.addresses) ? JB_DIALLING : JB_RESOLVING;
}

void jb_upstream_begin(jb_upstream *upstream, const jb_net *net, const jb_endpoint *destination,
                       jb_address asked)
{
    *upstream = (jb_upstream){
        .destination = *destination,
        .proxied = jb_net_spec_proxies(net->spec, destination),
    };
    begin(upstream, net, jb_address_is_v4(asked));
}

void jb_upstream_begin_inside(jb_upstream *upstream, const jb_net *net, uint16_t port)
{
    *upstream = (jb_upstream){
        .destination = { JB_HOST_NAME, JB_LOCALHOST, port },
        .dial.inside = net->jail,
    };
    begin(upstream, net, true);
}

static int fail(const jb_upstream *upstream, jb_net *net, int os_errno, const char *why)
{
    const jb_endpoint *to = &upstream->destination;
    const jb_endpoint *proxy = &net->spec->proxy.server;
    if (os_errno == EMFILE)
        jb_tell_crowded(net, os_errno);
    else if (upstream->dial.inside)
        jb_tell_port(net, to->port, JB_PORT_MISSED);
    else if (upstream->proxied)
        jb_tell_note(net, "cannot reach %s:%u through the proxy %s:%u: %s", to->host, to->port,
                     proxy->host, proxy->port, why);
    else
        jb_tell_note(net, "cannot reach %s:%u: %s", to->host, to->port, why);
    return os_errno;
}

/* The addresses that are checked here are the ones that are dialled. */
static int resolve(jb_upstream *upstream, jb_net *net)
{
    const jb_endpoint *hop = first_hop(upstream, net);
    if (!net->resolver && !(net->resolver = jb_resolver_new(&net->poller, net->spec->lookup)))
        return fail(upstream, net, ENOMEM, strerror(ENOMEM));
    jb_resolution found;
    if (!jb_resolver_find(net->resolver, hop->host, &found))
        return EINPROGRESS;
    if (found.failure)
        return fail(upstream, net, EHOSTUNREACH, jb_lookup_failure_text(found.failure));
    jb_addresses *allowed = &upstream->dial.addresses;
    for (size_t i = 0; i < found.addresses.count; i++)
        if (upstream->proxied ||
            jb_egress_leads_to(&net->spec->egress, hop, found.addresses.items[i]))
            allowed->items[allowed->count++] = found.addresses.items[i];
    if (allowed->count == 0) {
        jb_endpoint to_grant = jb_address_endpoint(found.addresses.items[0], hop->port);
        jb_tell_denial(net, hop, &to_grant);
        return EACCES;
    }
    upstream->stage = JB_DIALLING;
    return 0;
}

/* A new socket has room for the whole request. */
static int ask_for_tunnel(jb_upstream *upstream, jb_net *net, int proxy)
{
    char request[JB_PROXY_HEAD_MAX];
    size_t len = jb_proxy_write_request(&net->spec->proxy, &upstream->destination, request);
    bool sent = send(proxy, request, len, MSG_NOSIGNAL) == (ssize_t)len;
    sodium_memzero(request, len);
    upstream->stage = JB_TUNNELLING;
    return sent ? EINPROGRESS : fail(upstream, net, ECONNRESET, "it hung up");
}

static int dial(jb_upstream *upstream, jb_net *net, jb_watched *far)
{
    int result = jb_dial_advance(&upstream->dial, &net->poller, far);
    if (result && result != EINPROGRESS)
        return fail(upstream, net, result, strerror(result));
    if (!result && jb_endpoint_is_loopback(&upstream->destination))
        jb_tell_port(net, upstream->destination.port, JB_PORT_REACHED);
    return result || !upstream->proxied ? result : ask_for_tunnel(upstream, net, far->fd);
}

/* Takes only the head of the reply: what follows is the server's. None of its text is shown, since
 * it could repeat the password. */
static int await_tunnel(const jb_upstream *upstream, jb_net *net, const jb_watched *far)
{
    enum { WANTS_LOGIN = 407 };
    uint8_t reply[JB_PROXY_HEAD_MAX];
    size_t head_len = 0;
    ssize_t got = recv(far->fd, reply, sizeof reply, MSG_PEEK);
    int status = jb_proxy_read_reply(jb_bytes_of(reply, got < 0 ? 0 : (size_t)got), &head_len);
    if (status == JB_PROXY_INCOMPLETE)
        return far->events & EPOLLRDHUP ? fail(upstream, net, ECONNRESET, "it hung up")
                                        : EINPROGRESS;
    if (status == JB_PROXY_MALFORMED)
        return fail(upstream, net, ECONNREFUSED, "its answer is not HTTP");
    if (status / 100 == 2 && recv(far->fd, reply, head_len, 0) == (ssize_t)head_len)
        return 0;
    char why[96];
    snprintf(why, sizeof why, "it answered %d: %s", status,
             status == WANTS_LOGIN ? "check the user and password in HTTPS_PROXY"
                                   : "to go round it, list the host in NO_PROXY");
    return fail(upstream, net, ECONNREFUSED, why);
}

int jb_upstream_advance(jb_upstream *upstream, jb_net *net, jb_watched *far)
{
    int result = upstream->stage == JB_RESOLVING ? resolve(upstream, net) : 0;
    if (result == 0)
        result = upstream->stage == JB_DIALLING ? dial(upstream, net, far)
                                                : await_tunnel(upstream, net, far);
    if (result != EINPROGRESS)
        return result;
    jb_poller_wake_by(&net->poller, upstream->give_up_us);
    return jb_steady_us() < upstream->give_up_us
               ? EINPROGRESS
               : fail(upstream, net, ETIMEDOUT, strerror(ETIMEDOUT));
}
