#include "visit/devtools.h"

#include <fcntl.h>

#include "base/number.h"
#include "codec/json_peek.h"
#include "host/channel.h"
#include "host/clock.h"
#include "host/fd.h"
#include "jail/browser.h"

enum { MESSAGE_MAX_MIB = 16, COMMAND_MAX_BYTES = 1 << 19, PARSED_MAX_MIB = 64 };
enum { CLOSING_US = 15000000 };

/* What stands for a secret's parameters, in the transcript and in the unit's copy alike. */
#define WITHHELD "\"withheld\":true"

/* The shell becomes the browser, so the run ends with it. sed writes each command to stderr, less
 * its secret, before it passes it on; no text can imitate the mark, since JSON escapes its quotes.
 * Without a sandbox of Chromium's own, a process for each site would guard nothing. */
static const char launcher[] =
    "exec 3<&0 4>&1 </dev/null >/dev/null; mkfifo /tmp/commands || exit; "
    "LC_ALL=C sed -nuz -e 'h; s/{\"text\":.*," WITHHELD "}/{" WITHHELD "}/; w /dev/stderr' "
    "-e 'g; p' <&3 >/tmp/commands 4>&- & "
    "exec chromium " JB_BROWSER_SWITCHES " --headless --remote-debugging-pipe --disable-gpu "
    "--user-data-dir=/tmp/profile --window-size=1280,800 --hide-scrollbars --mute-audio "
    "--block-new-web-contents --disable-site-isolation-trials --disable-back-forward-cache "
    "--no-startup-window 3</tmp/commands 2>/dev/null";

struct jb_devtools {
    jb_arena *arena;
    jb_transcript *transcript;
    jb_job *job;
    const jb_job_result *run; /* once the job is over */
    int commands, replies, lifeline;
    jb_error loss;

    jb_buffer unsent, unread;
    char session[128];
    jb_devtools_listener listener;
    int64_t last_id;
    struct {
        int64_t id; /* or zero */
        jb_arena *arena;
        const jb_json *answer;
    } awaited;
};

jb_status jb_devtools_start(jb_arena *arena, jb_request *request, jb_transcript *transcript,
                            int lifeline, jb_devtools **out, jb_error *err)
{
    jb_devtools *devtools = jb_arena_array(arena, 1, sizeof *devtools);
    request->argv = (jb_strings){ 0 };
    jb_strings_add(arena, &request->argv, "/bin/sh");
    jb_strings_add(arena, &request->argv, "-c");
    jb_strings_add(arena, &request->argv, launcher);
    JB_TRY(jb_arena_check(arena, err));
    JB_AUTO(jb_fd_drop) int input = -1;
    JB_AUTO(jb_fd_drop) int commands = -1;
    JB_AUTO(jb_fd_drop) int replies = -1;
    JB_AUTO(jb_fd_drop) int output = -1;
    JB_TRY(jb_channel_pipe(&input, &commands, err));
    JB_TRY(jb_channel_pipe(&replies, &output, err));
    if (fcntl(commands, F_SETFL, O_NONBLOCK) < 0)
        return jb_fail_errno(err, "cannot make a pipe");
    jb_job_spec spec = { .request = request, .input_fd = &input, .out.fd = &output };
    jb_job *job = NULL;
    JB_TRY(jb_job_start(arena, &spec, &job, err));
    *devtools = (jb_devtools){
        .arena = arena,
        .transcript = transcript,
        .job = job,
        .commands = jb_fd_take(&commands),
        .replies = jb_fd_take(&replies),
        .lifeline = lifeline,
        .unsent = jb_buffer_in(arena),
        .unread = jb_buffer_in(arena),
    };
    *out = devtools;
    return JB_OK;
}

void jb_devtools_attach(jb_devtools *devtools, const char *session, jb_devtools_listener listener)
{
    memcpy(devtools->session, session, jb_min(strlen(session), sizeof devtools->session - 1));
    devtools->listener = listener;
}

const jb_error *jb_devtools_lost(const jb_devtools *devtools)
{
    return devtools->loss.status == JB_OK ? NULL : &devtools->loss;
}

static void lose(jb_devtools *devtools, const char *why)
{
    if (!jb_devtools_lost(devtools))
        jb_error_set(&devtools->loss, JB_E_SYSTEM, "%.900s", why);
}

static void drop_front(jb_buffer *buffer, size_t count)
{
    if (count)
        memmove(buffer->data, buffer->data + count, buffer->len -= count);
}

static void record(jb_devtools *devtools, jb_side side, jb_bytes bytes)
{
    jb_error err;
    if (jb_transcript_add(devtools->transcript, side, bytes, &err) != JB_OK)
        lose(devtools, err.text);
}

/* With the zero that ends it. */
static jb_status spell(const jb_devtools *devtools, jb_arena *arena, const char *method,
                       const jb_json *params, jb_bytes *out, jb_error *err)
{
    jb_json *command = jb_json_object(arena);
    jb_json_put(command, "id", jb_json_uint(arena, (uint64_t)devtools->last_id));
    jb_json_put(command, "method", jb_json_text(arena, method));
    if (params)
        jb_json_put(command, "params", jb_json_alias(arena, params));
    if (devtools->session[0])
        jb_json_put(command, "sessionId", jb_json_text(arena, devtools->session));
    jb_bytes text = { 0 };
    JB_TRY(jb_jcs(arena, command, &text, err));
    const char *ended = jb_arena_text(arena, text);
    JB_TRY(jb_arena_check(arena, err));
    *out = jb_bytes_of(ended, text.len + 1);
    return JB_OK;
}

jb_json *jb_devtools_secret(jb_arena *arena, const char *text)
{
    jb_json *params = jb_json_object(arena);
    jb_json_put(params, "text", jb_json_text(arena, text));
    jb_json_put(params, "withheld", jb_json_bool(arena, true));
    return params;
}

void jb_devtools_post(jb_devtools *devtools, const char *method, const jb_json *params)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped((size_t)8 * COMMAND_MAX_BYTES);
    const jb_json mark = { .kind = JB_JSON_RAW, .text = jb_str("{" WITHHELD "}") };
    const jb_json *shown = jb_json_get(params, "withheld") ? &mark : params;
    jb_bytes sent = { 0 };
    jb_bytes kept = { 0 };
    jb_error err;
    devtools->last_id++;
    if (spell(devtools, &arena, method, params, &sent, &err) != JB_OK ||
        spell(devtools, &arena, method, shown, &kept, &err) != JB_OK)
        lose(devtools, err.text);
    else if (devtools->unsent.len > COMMAND_MAX_BYTES)
        lose(devtools, "the browser takes no more commands");
    if (!jb_devtools_lost(devtools))
        record(devtools, JB_COMMANDS, kept);
    /* Nothing is sent that the transcript lacks. */
    if (!jb_devtools_lost(devtools))
        jb_buffer_add(&devtools->unsent, sent);
}

static void send_some(jb_devtools *devtools)
{
    ssize_t sent = write(devtools->commands, devtools->unsent.data, devtools->unsent.len);
    if (sent > 0)
        drop_front(&devtools->unsent, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        jb_fd_drop(&devtools->commands);
}

static void take_message(jb_devtools *devtools, jb_bytes text)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(PARSED_MAX_MIB * JB_MIB);
    jb_json *message = NULL;
    jb_error ignored;
    if (jb_json_parse_foreign(&arena, text, &message, &ignored) != JB_OK)
        return;
    const jb_json *id = jb_json_get(message, "id");
    if (!id && devtools->listener.hear)
        devtools->listener.hear(devtools->listener.context, jb_json_peek_text(message, "method"),
                                jb_json_get(message, "params"));
    if (!id || id->kind != JB_JSON_INTEGER || !devtools->awaited.id ||
        id->integer != devtools->awaited.id)
        return;
    jb_arena *lasting = devtools->awaited.arena;
    devtools->awaited.id = 0;
    if (jb_json_parse_foreign(lasting, jb_str(jb_arena_text(lasting, text)), &message, &ignored) ==
        JB_OK)
        devtools->awaited.answer = message;
}

/* A zero ends each message. */
static void receive_some(jb_devtools *devtools)
{
    uint8_t block[65536];
    ssize_t got = read(devtools->replies, block, sizeof block);
    if (got == 0 || (got < 0 && errno != EINTR))
        jb_fd_drop(&devtools->replies);
    if (got <= 0)
        return;
    record(devtools, JB_REPLIES, jb_bytes_of(block, (size_t)got));
    for (const uint8_t *at = block; at < block + got && !jb_devtools_lost(devtools);) {
        const uint8_t *end = memchr(at, 0, (size_t)(block + got - at));
        size_t len = (size_t)((end ? end : block + got) - at);
        jb_buffer_add(&devtools->unread, jb_bytes_of(at, len));
        at += len + (end != NULL);
        if (devtools->unread.len > MESSAGE_MAX_MIB * JB_MIB) {
            lose(devtools, "the browser sent a message of more than 16 MiB");
        } else if (end) {
            take_message(devtools, jb_buffer_bytes(&devtools->unread));
            devtools->unread.len = 0;
        }
    }
}

static bool step(jb_devtools *devtools, uint64_t deadline_us, struct pollfd lifeline)
{
    enum { COMMANDS = JB_JOB_WAITS, REPLIES, LIFELINE, WAITS, LONGEST_MS = 60000 };
    struct pollfd waits[WAITS];
    jb_job_waits(devtools->job, waits);
    waits[COMMANDS] = (struct pollfd){ devtools->unsent.len ? devtools->commands : -1, POLLOUT, 0 };
    waits[REPLIES] = (struct pollfd){ devtools->replies, POLLIN, 0 };
    waits[LIFELINE] = lifeline;
    uint64_t left_us = jb_left(deadline_us, jb_steady_us());
    if (!left_us)
        return false;
    if (poll(waits, WAITS, (int)jb_min(left_us / 1000 + 1, LONGEST_MS)) < 0)
        return true;
    if (waits[COMMANDS].revents)
        send_some(devtools);
    if (waits[REPLIES].revents)
        receive_some(devtools);
    devtools->run = jb_job_step(devtools->job, waits);
    if (devtools->run)
        lose(devtools, "the browser has ended");
    if (waits[LIFELINE].revents & (POLLHUP | POLLERR))
        lose(devtools, "the client has gone");
    return !waits[LIFELINE].revents;
}

bool jb_devtools_pump(jb_devtools *devtools, uint64_t deadline_us)
{
    return !jb_devtools_lost(devtools) &&
           step(devtools, deadline_us, (struct pollfd){ devtools->lifeline, POLLIN, 0 }) &&
           !jb_devtools_lost(devtools);
}

jb_status jb_devtools_call(jb_devtools *devtools, jb_arena *arena, const char *method,
                           const jb_json *params, uint64_t deadline_us, const jb_json **result,
                           jb_error *err)
{
    JB_TRY(jb_arena_check(arena, err));
    jb_devtools_post(devtools, method, params);
    devtools->awaited.id = devtools->last_id;
    devtools->awaited.arena = arena;
    devtools->awaited.answer = NULL;
    while (devtools->awaited.id && jb_devtools_pump(devtools, deadline_us))
        continue;
    devtools->awaited.id = 0;
    const jb_json *answer = devtools->awaited.answer;
    JB_TRY(jb_arena_check(arena, err));
    if (!answer && jb_devtools_lost(devtools))
        return (*err = devtools->loss).status;
    if (!answer)
        return jb_fail(err, JB_E_NOT_FOUND, "the page did not answer in time");
    if (jb_json_get(answer, "error"))
        return jb_fail(err, JB_E_DENIED, "the browser refused %s: %.300s", method,
                       jb_json_peek_text(jb_json_get(answer, "error"), "message"));
    *result = jb_json_get(answer, "result");
    return JB_OK;
}

/* Chromium closes when its commands end. Those that are in the transcript are sent first. */
const jb_job_result *jb_devtools_finish(jb_devtools *devtools)
{
    const struct pollfd none = { .fd = -1 };
    devtools->listener.hear = NULL;
    uint64_t deadline_us = jb_steady_us() + CLOSING_US;
    while (!devtools->run || devtools->replies >= 0) {
        if (!devtools->unsent.len)
            jb_fd_drop(&devtools->commands);
        if (!step(devtools, deadline_us, none)) {
            jb_job_cancel(devtools->job);
            deadline_us = UINT64_MAX;
        }
    }
    jb_fd_drop(&devtools->commands);
    return devtools->run;
}
