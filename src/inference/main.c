/* joulebox-inference stands between a unit and the host's model server (§5.4). It can make no
 * socket: for each request the Supervisor dials the server, and so knows when it works for the run.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "host/fd.h"
#include "inference/reply.h"
#include "inference/request.h"
#include "service/process.h"
#include "service/server.h"
#include "tls/control.h"

enum { READ_BYTES = 65536 };

typedef struct {
    jb_talk *talk;
    int server; /* -1 until the Supervisor has dialled */
    jb_queue request;
    jb_reply *reply;
} errand;

/* The oldest comes first. A client has at most one. */
typedef struct {
    errand all[JB_CLIENTS_MAX];
    size_t count;
    bool dialling;
} errands;

static errand *first_waiting(errands *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->all[i].server < 0)
            return &list->all[i];
    return NULL;
}

static void dial_next(errands *list)
{
    if (list->dialling || !first_waiting(list))
        return;
    list->dialling = true;
    jb_service_tell(JB_SERVICE_DIAL, "");
}

static size_t place_of(const errands *list, const jb_talk *talk)
{
    size_t place = 0;
    while (list->all[place].talk != talk)
        place++;
    return place;
}

/* Closing the connection is how a request is cancelled. */
static void conclude(errands *list, const jb_talk *talk, bool whole)
{
    size_t place = place_of(list, talk);
    errand *it = &list->all[place];
    if (it->server >= 0)
        jb_service_tell(whole ? JB_SERVICE_ANSWERED : JB_SERVICE_CANCELLED, "");
    jb_fd_drop(&it->server);
    jb_queue_drop(&it->request);
    jb_reply_drop(it->reply);
    free(it->reply);
    memmove(it, it + 1, (--list->count - place) * sizeof *it);
}

static void abandon(void *list, const jb_talk *talk)
{
    conclude(list, talk, false);
}

static void answer(void *context, jb_talk *talk)
{
    errands *list = context;
    JB_AUTO(jb_queue_drop) jb_queue request = { 0 };
    jb_error err;
    if (jb_inference_request_write(talk, &request, &err) != JB_OK) {
        if (err.status == JB_E_DENIED)
            jb_service_tell(JB_SERVICE_NOTICE, err.text);
        jb_talk_refuse(talk, err.status == JB_E_DENIED ? 403 : 400, "%s", err.text);
        return;
    }
    jb_reply *reply = malloc(sizeof *reply);
    if (!reply) {
        jb_talk_refuse(talk, 503, "out of memory");
        return;
    }
    /* The talk keeps its body, which stands for this copy in the server's count of memory. */
    list->all[list->count++] = (errand){ talk, -1, request, reply };
    request = (jb_queue){ 0 };
    jb_reply_init(reply);
    dial_next(list);
}

static bool hear(void *context)
{
    errands *list = context;
    char order = 0;
    JB_AUTO(jb_fd_drop) int server = -1;
    jb_error err;
    if (jb_control_receive(&order, sizeof order, &server, 1, &err) == JB_E_NOT_FOUND)
        return false;
    errand *it = first_waiting(list);
    if (it && server >= 0) {
        it->server = jb_fd_take(&server);
    } else {
        jb_service_tell(JB_SERVICE_ANSWERED, "");
        if (it) {
            jb_talk_refuse(it->talk, 502,
                           "cannot reach the model server: joulebox says why when the run ends");
            conclude(list, it->talk, false);
        }
    }
    list->dialling = false;
    dial_next(list);
    return true;
}

static size_t waits(void *context, struct pollfd *out)
{
    const errands *list = context;
    for (size_t i = 0; i < list->count; i++)
        out[i] =
            (struct pollfd){ list->all[i].server,
                             jb_queue_len(&list->all[i].request) ? POLLIN | POLLOUT : POLLIN, 0 };
    return list->count;
}

/* A server may answer before it has read all, so a failure to send shows only in what is read. */
static void transmit(errand *it)
{
    jb_bytes rest = jb_queue_bytes(&it->request);
    ssize_t sent = send(it->server, rest.data, rest.len, MSG_NOSIGNAL);
    bool failed = sent < 0 && errno != EAGAIN;
    if (failed) /* or the server could wait for the rest */
        shutdown(it->server, SHUT_WR);
    if (sent >= 0 || failed)
        jb_queue_skip(&it->request, failed ? rest.len : (size_t)sent);
    jb_queue_rest(&it->request);
}

/* The server is read at its own pace, so a slow unit neither holds it up nor stays in its account.
 */
static void receive(errands *list, errand *it)
{
    uint8_t said[READ_BYTES];
    ssize_t got = read(it->server, said, sizeof said);
    if (got < 0 && errno == EAGAIN)
        return;
    jb_reply_state state =
        jb_reply_take(it->reply, jb_bytes_of(said, got < 0 ? 0 : (size_t)got), it->talk);
    if (state == JB_REPLY_BROKEN)
        jb_service_tell(JB_SERVICE_NOTICE, "the model server broke off an answer, or gave none");
    if (state != JB_REPLY_GOES_ON)
        conclude(list, it->talk, state == JB_REPLY_WHOLE);
}

static void step(void *context, const struct pollfd *ready)
{
    errands *list = context;
    for (size_t i = list->count; i-- > 0;) {
        if (ready[i].revents & POLLOUT)
            transmit(&list->all[i]);
        if (ready[i].revents & ~POLLOUT)
            receive(list, &list->all[i]);
    }
}

static jb_status serve(jb_arena *arena, const jb_service_orders *orders, jb_error *err)
{
    (void)arena;
    errands list = { 0 };
    JB_TRY(jb_service_confine(false, err));
    jb_server server = { JB_INFERENCE_BODY_MAX, &list, answer, abandon, waits, step, hear };
    return jb_server_run(&server, orders->listener, err);
}

int main(void)
{
    if (jb_service_is_supervised())
        jb_service_main(JB_INFERENCE_PROGRAM, serve);
    fputs(JB_INFERENCE_PROGRAM " is a part of joulebox, which starts it for `run --inference`\n",
          stderr);
    return 2;
}
