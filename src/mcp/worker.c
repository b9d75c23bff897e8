#include "mcp/worker.h"

#include <sys/socket.h>

#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"

jb_status jb_mcp_worker_start(const jb_mcp_allowance *allowance, const jb_mcp_tool *tool,
                              jb_mcp_worker *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int ours = -1;
    JB_AUTO(jb_fd_drop) int theirs = -1;
    JB_TRY(jb_channel_pair(SOCK_STREAM, &ours, &theirs, err));
    int process = -1;
    jb_mcp_allowance copy = *allowance;
    JB_TRY(jb_child_start((const int[]){ -1, -1, STDERR_FILENO, theirs }, jb_mcp_worker_serve,
                          &copy, &process, err));
    *out = (jb_mcp_worker){ .process = process, .channel = jb_fd_take(&ours), .crew = tool->crew };
    return JB_OK;
}

void jb_mcp_worker_dismiss(jb_mcp_worker *worker)
{
    jb_fd_drop(&worker->channel);
    jb_mcp_queue_drop(&worker->to);
    jb_mcp_queue_drop(&worker->from);
}

static void flush(jb_mcp_worker *worker)
{
    jb_bytes rest = jb_mcp_queue_bytes(&worker->to);
    ssize_t sent = send(worker->channel, rest.data, rest.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        jb_mcp_queue_take(&worker->to, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        jb_mcp_worker_dismiss(worker);
}

void jb_mcp_worker_send(jb_mcp_worker *worker, jb_mcp_frame frame, jb_bytes body)
{
    frame.len = body.len;
    if (worker->channel >= 0 && jb_mcp_queue_add(&worker->to, jb_bytes_of(&frame, sizeof frame)) &&
        jb_mcp_queue_add(&worker->to, body))
        flush(worker);
    else
        jb_mcp_worker_dismiss(worker);
}

struct pollfd jb_mcp_worker_wait(const jb_mcp_worker *worker)
{
    if (worker->channel < 0)
        return (struct pollfd){ worker->process, POLLIN, 0 };
    bool sending = jb_mcp_queue_bytes(&worker->to).len > 0;
    return (struct pollfd){ worker->channel, sending ? POLLIN | POLLOUT : POLLIN, 0 };
}

static void receive(jb_mcp_worker *worker)
{
    uint8_t block[65536];
    ssize_t got = recv(worker->channel, block, sizeof block, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0 || !jb_mcp_queue_add(&worker->from, jb_bytes_of(block, (size_t)got)))
        jb_mcp_worker_dismiss(worker);
}

void jb_mcp_worker_step(jb_mcp_worker *worker, short events)
{
    if (events && worker->channel < 0)
        jb_child_reap(&worker->process);
    else if (events & ~POLLOUT)
        receive(worker);
    else if (events)
        flush(worker);
}

bool jb_mcp_worker_peek(const jb_mcp_worker *worker, jb_mcp_frame *frame, jb_bytes *body)
{
    jb_bytes held = jb_mcp_queue_bytes(&worker->from);
    if (held.len < sizeof *frame)
        return false;
    memcpy(frame, held.data, sizeof *frame);
    *body = jb_bytes_of(held.data + sizeof *frame, frame->len);
    return frame->len <= held.len - sizeof *frame;
}

void jb_mcp_worker_next(jb_mcp_worker *worker, const jb_mcp_frame *frame)
{
    jb_mcp_queue_take(&worker->from, sizeof *frame + frame->len);
}
