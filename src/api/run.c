/* A run under way: its captured output, and the program's answer. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "api/request.h"
#include "base/number.h"
#include "codec/json_shape.h"
#include "core/embedding.h"
#include "host/clock.h"
#include "host/fd.h"

/* The answer takes the place of stdin among the things that are read. */
enum { ANSWER = JOULEBOX_STDIN, BLOCK_BYTES = 64 << 10, INSIST_MS = 1100 };
enum { CAPTURE_MAX_BYTES = 64 << 20 };

typedef struct {
    char *data; /* with a zero byte after it */
    size_t len, capacity;
    uint64_t written;
    bool open;
} capture;

struct joulebox_run {
    jb_api_child child;
    int events;
    capture captures[JB_API_STREAMS];
    atomic_bool cancelled;
    bool starved; /* something was dropped for want of memory */
    bool ended;
    joulebox_error verdict;
    joulebox_outcome outcome;
    jb_arena arena;
    jb_api_document report;
    char block[BLOCK_BYTES];
};

static int source_of(const joulebox_run *run, uint32_t which)
{
    return which == ANSWER ? run->child.channel : run->child.captured[which];
}

static bool watch(joulebox_run *run)
{
    for (uint32_t which = 0; which < JB_API_STREAMS; which++) {
        struct epoll_event event = { EPOLLIN, { .u32 = which } };
        int fd = source_of(run, which);
        run->captures[which].open = fd >= 0;
        if (fd >= 0 && epoll_ctl(run->events, EPOLL_CTL_ADD, fd, &event) < 0)
            return false;
    }
    return true;
}

static void release(joulebox_run *run)
{
    jb_api_child_drop(&run->child);
    jb_fd_drop(&run->events);
    for (int which = 0; which < JB_API_STREAMS; which++)
        free(run->captures[which].data);
    jb_arena_drop(&run->arena);
    free(run);
}

joulebox_status joulebox_run_start(const joulebox_request *request, joulebox_run **out,
                                   joulebox_error *err)
{
    if (!request || !out)
        return jb_api_null(err);
    if (request->spoilt)
        return jb_api_fail(err, JOULEBOX_E_ARGUMENT, "an earlier call on this request failed");
    joulebox_run *run = calloc(1, sizeof *run);
    if (!run)
        return jb_api_no_memory(err);
    run->child = (jb_api_child){ -1, -1, { -1, -1, -1 } };
    run->arena = jb_arena_capped(JB_GIB);
    run->report.arena = &run->arena;
    run->events = jb_api_fd_raise(epoll_create1(EPOLL_CLOEXEC));
    joulebox_status status =
        run->events < 0 ? JOULEBOX_OK : jb_api_spawn(request, &run->child, err);
    if (status == JOULEBOX_OK && (run->events < 0 || !watch(run)))
        status = jb_api_fail(err, JOULEBOX_E_SYSTEM, "cannot watch the run: %m");
    if (status == JOULEBOX_OK)
        *out = run;
    else
        release(run);
    return status;
}

static bool keep(capture *into, const char *data, size_t len)
{
    bool whole = into->written == into->len;
    into->written += len;
    len = whole ? jb_min(len, CAPTURE_MAX_BYTES - into->len) : 0;
    if (len == 0)
        return true;
    if (into->len + len >= into->capacity) {
        size_t capacity = jb_min(2 * (into->len + len), CAPTURE_MAX_BYTES) + 1;
        char *grown = realloc(into->data, capacity);
        if (!grown)
            return false;
        into->data = grown;
        into->capacity = capacity;
    }
    memcpy(into->data + into->len, data, len);
    into->len += len;
    into->data[into->len] = 0;
    return true;
}

/* Reads one block, and says whether there was one. */
static bool take(joulebox_run *run, uint32_t which)
{
    capture *into = &run->captures[which];
    ssize_t got = into->open ? read(source_of(run, which), run->block, sizeof run->block) : 0;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got > 0 && !keep(into, run->block, (size_t)got))
        run->starved = true;
    /* A process that the caller forked may hold the other end, so the line's end must do. */
    if (into->open && (got <= 0 || (which == ANSWER && run->block[got - 1] == '\n'))) {
        epoll_ctl(run->events, EPOLL_CTL_DEL, source_of(run, which), NULL);
        into->open = false;
    }
    return got > 0;
}

static joulebox_status read_error(const jb_json *error, joulebox_error *verdict)
{
    static const char *const kinds[] = {
        [JOULEBOX_E_REFUSED] = "refused",
        [JOULEBOX_E_NOT_FOUND] = "not_found",
        [JOULEBOX_E_NOT_RUNNABLE] = "not_runnable",
        [JOULEBOX_E_NOT_STORED] = "not_stored",
    };
    const jb_json *kind = jb_json_get(error, "kind");
    const jb_json *message = jb_json_get(error, "message");
    jb_error err;
    int status = 0;
    const char *text = NULL;
    if (!kind || jb_json_read_name(kind, kinds, JB_COUNT(kinds), &status, &err) != JB_OK ||
        !message || jb_json_read_text(message, &text, &err) != JB_OK)
        return jb_api_fail(verdict, JOULEBOX_E_SYSTEM, "the joulebox program answered nonsense");
    return jb_api_fail(verdict, (joulebox_status)status, "%s", text);
}

static joulebox_status read_answer(joulebox_run *run, joulebox_error *verdict)
{
    const capture *line = &run->captures[ANSWER];
    if (line->written == 0 && run->cancelled)
        return jb_api_fail(verdict, JOULEBOX_E_CANCELLED, "cancelled before the unit started");
    jb_error err;
    jb_json *answer = NULL;
    if (!line->len ||
        jb_json_parse(&run->arena, jb_bytes_of(line->data, line->len), &answer, &err) != JB_OK)
        return run->starved || run->arena.failed
                   ? jb_api_no_memory(verdict)
                   : jb_api_fail(verdict, JOULEBOX_E_SYSTEM,
                                 "the joulebox program ended without an answer: it was killed, or "
                                 "is not of version " JB_VERSION);
    const jb_json *report = jb_json_get(answer, "report");
    const jb_json *how = jb_json_get(report, "outcome");
    jb_outcome outcome;
    if (how && jb_outcome_read(how, &outcome, &err) == JB_OK) {
        run->outcome = jb_api_outcome(&outcome);
        run->report.root = report;
    }
    const jb_json *error = jb_json_get(answer, "error");
    if (error || !run->report.root)
        return read_error(error, verdict);
    return run->starved ? jb_api_fail(verdict, JOULEBOX_E_NOT_STORED,
                                      "the unit ran, but there was no memory for its output")
                        : JOULEBOX_OK;
}

static void conclude(joulebox_run *run)
{
    for (uint32_t which = JOULEBOX_STDOUT; which < JB_API_STREAMS; which++)
        while (take(run, which))
            continue;
    run->verdict.status = read_answer(run, &run->verdict);
    run->ended = true;
}

joulebox_status joulebox_run_wait(joulebox_run *run, int timeout_ms, joulebox_error *err)
{
    if (!run)
        return jb_api_null(err);
    uint64_t deadline_us = jb_steady_us() + (timeout_ms < 0 ? 0 : (uint64_t)timeout_ms * 1000);
    while (!run->ended) {
        struct epoll_event ready[JB_API_STREAMS];
        int left_ms = (int)((jb_left(deadline_us, jb_steady_us()) + 999) / 1000);
        int count = epoll_wait(run->events, ready, JB_API_STREAMS, timeout_ms < 0 ? -1 : left_ms);
        if (count < 0 && errno != EINTR)
            return jb_api_fail(err, JOULEBOX_E_SYSTEM, "cannot wait for the run: %m");
        for (int i = 0; i < count; i++)
            take(run, ready[i].data.u32);
        if (!run->captures[ANSWER].open)
            conclude(run);
        else if (timeout_ms >= 0 && left_ms == 0)
            return jb_api_fail(err, JOULEBOX_E_RUNNING, "the run has not ended");
    }
    if (err && run->verdict.status != JOULEBOX_OK)
        *err = run->verdict;
    return run->verdict.status;
}

void joulebox_run_free(joulebox_run *run)
{
    if (!run)
        return;
    for (bool running = !run->ended; running;) {
        joulebox_run_cancel(run);
        running = joulebox_run_wait(run, INSIST_MS, NULL) == JOULEBOX_E_RUNNING;
    }
    release(run);
}

void joulebox_run_cancel(joulebox_run *run)
{
    if (!run)
        return;
    int saved = errno;
    run->cancelled = true;
    send(run->child.channel, "c", 1, MSG_NOSIGNAL);
    errno = saved;
}

int joulebox_run_fd(const joulebox_run *run)
{
    return run ? run->events : -1;
}

joulebox_outcome joulebox_run_outcome(const joulebox_run *run)
{
    return run ? run->outcome : JOULEBOX_NO_OUTCOME;
}

const char *joulebox_run_output(const joulebox_run *run, joulebox_stream stream, size_t *len,
                                uint64_t *written)
{
    bool exists = run && (stream == JOULEBOX_STDOUT || stream == JOULEBOX_STDERR);
    capture from = exists ? run->captures[stream] : (capture){ 0 };
    if (len)
        *len = from.len;
    if (written)
        *written = from.written;
    return from.data ? from.data : "";
}

const char *joulebox_run_report(joulebox_run *run, const char *pointer)
{
    return run ? jb_api_document_part(&run->report, pointer) : NULL;
}
