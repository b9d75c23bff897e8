#include "agent/net.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "agent/queries.h"
#include "agent/streams.h"
#include "core/egress.h"
#include "core/service.h"
#include "engine/microvm/net_mux.h"
#include "host/clock.h"
#include "host/file.h"
#include "net/dial.h"
#include "net/door.h"

enum { ARRIVAL_US = 10000000 };

struct jb_agent_net {
    jb_jail *jail;
    int lane;
    jb_egress egress;
    jb_mux mux;
    jb_doors doors;
    jb_queries queries;
    uint8_t *port_news; /* for each port of the loopback, the bits below */
    bool published, stopped;
};

enum { REFUSED_V4 = 1, REFUSED_V6 = 2, REACHED = 4 };

typedef struct {
    jb_stream stream;

    /* Of the unit's own. */
    jb_caller caller; /* while it has a socket */
    jb_peer source;
    uint64_t arrival_us; /* or zero, before it is led to a door */

    jb_dial dial; /* of a client's, to a published port */
} connection;

static bool is_awake(const jb_agent_net *net)
{
    return net->mux.streams != NULL;
}

static int begin(void *owner, jb_stream *stream, jb_wish wish)
{
    const jb_agent_net *net = owner;
    connection *made = (connection *)stream;
    made->caller.socket = -1;
    made->dial = (jb_dial){
        .inside = net->jail,
        .addresses = { { jb_address_localhost(true), jb_address_localhost(false) }, 2 },
        .port = wish.to.port,
    };
    return net->stopped ? ECONNREFUSED : 0;
}

static bool admit(void *owner, jb_peer source, int fd)
{
    jb_mux *mux = &((jb_agent_net *)owner)->mux;
    for (size_t id = 0; id < mux->id_limit; id++) {
        jb_stream *stream = mux->streams[id];
        if (!stream || stream->stage != JB_STREAM_OPENING || stream->socket.fd >= 0 ||
            !jb_peer_equal(((connection *)stream)->source, source))
            continue;
        /* The poller reports a new socket at once, which advances the stream. */
        if (!jb_watched_take(&mux->poller, &stream->socket, fd, JB_STREAM_EVENTS))
            jb_stream_close(stream, ENOBUFS);
        return true;
    }
    return false;
}

static int advance(void *owner, jb_stream *stream)
{
    jb_agent_net *net = owner;
    connection *made = (connection *)stream;
    if (made->dial.inside)
        return jb_dial_advance(&made->dial, &net->mux.poller, &stream->socket);
    if (stream->socket.fd >= 0)
        return 0;
    if (!stream->heard_opened)
        return stream->heard_errno ? stream->heard_errno : EINPROGRESS;
    uint64_t now_us = jb_steady_us();
    if (!made->arrival_us) {
        int result = jb_doors_lead_in(&net->doors, &made->caller, &made->source);
        if (result)
            return result;
        jb_caller_answer(&made->caller, 0);
        made->arrival_us = now_us + ARRIVAL_US;
    }
    jb_poller_wake_by(&net->mux.poller, made->arrival_us);
    return now_us < made->arrival_us ? EINPROGRESS : ETIMEDOUT;
}

static void abandon(void *owner, jb_stream *stream, int os_errno)
{
    connection *made = (connection *)stream;
    if (made->caller.socket >= 0)
        jb_caller_answer(&made->caller, os_errno);
    jb_dial_drop(&made->dial, &((jb_agent_net *)owner)->mux.poller);
}

static jb_status hear(void *owner, const jb_frame *frame, jb_error *err)
{
    if (frame->kind != JB_FRAME_DATAGRAM)
        return jb_fail(err, JB_E_MALFORMED, "no frame is of kind %u", frame->kind);
    jb_queries_answer(&((jb_agent_net *)owner)->queries, frame->body);
    return JB_OK;
}

static bool wake(jb_agent_net *net)
{
    if (is_awake(net) || net->stopped)
        return !net->stopped;
    net->stopped =
        !jb_mux_start(&net->mux) ||
        !jb_queries_start(&net->queries, &net->mux.wire, net->jail->setup.handles[JB_HANDLE_NAMES]);
    return !net->stopped;
}

static void stop(jb_agent_net *net)
{
    net->stopped = true;
    jb_doors_drop(&net->doors);
    jb_queries_drop(&net->queries);
    jb_mux_drop(&net->mux);
    free(net->port_news);
    net->port_news = NULL;
}

static jb_status start(jb_agent_net *net, jb_error *err)
{
    static const jb_mux_side side = { false, sizeof(connection), begin, advance, abandon, hear };
    net->stopped = false;
    net->queries = (jb_queries){ 0 };
    net->doors =
        (jb_doors){ .jail = net->jail, .poller = &net->mux.poller, .admit = admit, .owner = net };
    jb_mux_init(&net->mux, &side, net, net->lane);
    if (net->published && !wake(net))
        return jb_fail_errno(err, "cannot start the guest's network");
    return JB_OK;
}

jb_status jb_agent_net_open(jb_arena *arena, int lane, jb_jail *jail, const jb_grants *grants,
                            jb_agent_net **out, jb_error *err)
{
    jb_agent_net *net = jb_arena_array(arena, 1, sizeof *net);
    if (!net)
        return jb_arena_check(arena, err);
    net->jail = jail;
    net->lane = lane;
    net->published = grants->network.inbound_ports.count > 0;
    JB_TRY(jb_egress_of(arena, grants, &net->egress, err));
    *out = net;
    return start(net, err);
}

jb_status jb_agent_net_renew(jb_agent_net *net, jb_bytes fence, jb_error *err)
{
    stop(net);
    jb_agent_discard(net->lane);
    if (fcntl(net->lane, F_SETFL, 0) < 0 || !jb_fd_write(net->lane, fence))
        return jb_fail_errno(err, "cannot start the guest's network");
    return start(net, err);
}

/* The monitor hears only what changes the broker's report. */
static void tell_port(jb_agent_net *net, uint16_t port, uint8_t news)
{
    if (!net->port_news && !(net->port_news = calloc(UINT16_MAX + 1, 1)))
        return;
    uint8_t before = net->port_news[port];
    net->port_news[port] |= news;
    if (before & (news | REACHED) || (news == REACHED && !before) || !wake(net))
        return;
    jb_wire_put(&net->mux.wire,
                news == REACHED      ? JB_FRAME_REACHED
                : news == REFUSED_V4 ? JB_FRAME_REFUSED_V4
                                     : JB_FRAME_REFUSED_V6,
                port, (jb_bytes){ 0 });
}

static void connect_inside(jb_agent_net *net, jb_caller *caller)
{
    int result = jb_caller_connect(caller, caller->asked);
    int state = jb_socket_state(caller->socket);
    if (result == 0 && state != TCP_SYN_SENT && jb_address_is_localhost(caller->asked.address))
        tell_port(net, caller->asked.port,
                  state != TCP_CLOSE                        ? REACHED
                  : jb_address_is_v4(caller->asked.address) ? REFUSED_V4
                                                            : REFUSED_V6);
    jb_caller_answer(caller, result);
}

static bool is_service(jb_peer asked)
{
    return jb_address_equal(asked.address, jb_address_of_v4(JB_SERVICE_ADDRESS)) &&
           (asked.port == JB_KV_PORT || asked.port == JB_INFERENCE_PORT);
}

static bool leads_out(const jb_agent_net *net, jb_peer asked)
{
    jb_endpoint destination;
    return !jb_address_is_loopback(asked.address) || is_service(asked) ||
           jb_egress_allows_address(&net->egress, asked.address, asked.port, &destination) ||
           jb_origins_passage(&net->egress.origins, &destination).count;
}

static void connect_outside(jb_agent_net *net, jb_caller *caller)
{
    jb_wish wish = { caller->asked, caller->blocking || is_service(caller->asked) };
    connection *made = wake(net) && jb_poller_affords(&net->mux.poller, caller->socket)
                           ? (connection *)jb_mux_open(&net->mux, wish)
                           : NULL;
    if (made)
        made->caller = *caller;
    else
        jb_caller_answer(caller, net->stopped ? ENETDOWN : ENOBUFS);
}

void jb_agent_net_serve(void *context, const jb_trap *trap)
{
    jb_agent_net *net = context;
    jb_caller caller = { .trap = *trap, .socket = -1 };
    if (trap->call->kind != JB_CALL_CONNECT) {
        jb_doors_serve(&net->doors, trap);
    } else if (!jb_caller_read(trap, &caller)) {
        jb_fd_drop(&caller.socket);
        jb_trap_pass(trap);
    } else {
        (leads_out(net, caller.asked) ? connect_outside : connect_inside)(net, &caller);
        if (is_awake(net))
            jb_mux_settle(&net->mux);
    }
}

struct pollfd jb_agent_net_wait(const jb_agent_net *net)
{
    int fd = is_awake(net) ? net->mux.poller.fd : net->jail->setup.handles[JB_HANDLE_NAMES];
    return (struct pollfd){ net->stopped ? -1 : fd, POLLIN, 0 };
}

void jb_agent_net_step(jb_agent_net *net)
{
    if (!wake(net))
        return;
    jb_mux_step(&net->mux);
    if (!jb_mux_is_up(&net->mux))
        stop(net);
}

static bool all_collected(const jb_mux *mux)
{
    for (size_t id = 0; id < mux->id_limit; id++) {
        const jb_stream *stream = mux->streams[id];
        if (stream && stream->stage != JB_STREAM_CLOSED && !stream->drained && !stream->heard_close)
            return false;
    }
    return true;
}

static bool all_written(const jb_mux *mux)
{
    return mux->wire.out_len == 0;
}

static void deliver_rest(jb_agent_net *net)
{
    jb_mux *mux = &net->mux;
    jb_queries_drop(&net->queries);
    jb_doors_admit_all(&net->doors);
    for (size_t id = 0; id < mux->id_limit; id++)
        if (mux->streams[id] && mux->streams[id]->socket.fd < 0)
            jb_stream_close(mux->streams[id], ECONNRESET);
    jb_mux_run_out(mux, all_collected, &mux->collected_bytes);
    jb_wire_put(&mux->wire, JB_FRAME_FINISH, 0, (jb_bytes){ 0 });
    jb_mux_run_out(mux, all_written, &mux->collected_bytes);
}

void jb_agent_net_finish(jb_agent_net *net)
{
    static const jb_frame_head last = { .kind = JB_FRAME_FINISH };
    net->stopped = true;
    if (is_awake(net))
        deliver_rest(net);
    else
        while (write(net->mux.wire.lane.fd, &last, sizeof last) < 0 && errno == EINTR)
            ;
    stop(net);
}
