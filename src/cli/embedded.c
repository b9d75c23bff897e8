#include "cli/embedded.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/run_status.h"
#include "core/embedding.h"
#include "host/fd.h"
#include "host/file.h"

enum { CHANNEL = JB_EMBEDDED_CHANNEL_FD };

/* An exec keeps the caller's descriptors, its session, and the signals that it ignores or blocks.
 */
static jb_status leave_caller(jb_error *err)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    fcntl(JB_EMBEDDED_GRANTS_FD, F_SETFD, FD_CLOEXEC);
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        fcntl(CHANNEL, F_SETFD, FD_CLOEXEC) < 0 ||
        syscall(SYS_close_range, JB_EMBEDDED_FDS, ~0U, 0) < 0)
        return jb_fail_errno(err, "cannot part from the calling program");
    return JB_OK;
}

/* The kernel turns each byte, and the caller's death, into SIGTERM. A parent-death signal would
 * instead come when the thread that started us ends. */
static jb_status heed_channel(jb_error *err)
{
    if (fcntl(CHANNEL, F_SETOWN, getpid()) < 0 || fcntl(CHANNEL, F_SETSIG, SIGTERM) < 0 ||
        fcntl(CHANNEL, F_SETFL, O_ASYNC) < 0)
        return jb_fail_errno(err, "cannot watch the calling program");
    if (poll(&(struct pollfd){ CHANNEL, POLLIN, 0 }, 1, 0) == 1)
        raise(SIGTERM);
    return JB_OK;
}

/* An option that lacks its value would take the next option for it, and so drop that one. */
static jb_status check_options(char *const *argv, jb_error *err)
{
    jb_syntax syntax = { 0 };
    jb_run_options_table(false, &syntax);
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--help") == 0)
            return jb_fail(err, JB_E_MALFORMED, "--help is for the command line");
        for (const jb_option *row = syntax.options; row < syntax.options + syntax.option_count;
             row++)
            if (row->value && strcmp(*argv, row->name) == 0)
                return jb_fail(err, JB_E_MALFORMED, "%s needs a value: %s", row->name, row->value);
    }
    return JB_OK;
}

JB_PRINTF(1) static void tell_vnc(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vdprintf(CHANNEL, format, args);
    va_end(args);
    (void)!jb_fd_write(CHANNEL, jb_str("\n"));
}

static jb_json *error_json(jb_arena *arena, const char *kind, const char *message)
{
    static const char document[] = "--grants /proc/self/fd/4";
    if (jb_starts_with(message, document))
        message = jb_arena_format(arena, "the grants%s", message + strlen(document));
    jb_json *error = jb_json_object(arena);
    jb_json_put(error, "kind", jb_json_text(arena, kind));
    jb_json_put(error, "message", jb_json_text(arena, message));
    return error;
}

static jb_json *answer_json(jb_arena *arena, const jb_run_answer *answer, int exit_status,
                            jb_strings said)
{
    jb_json *json = jb_json_object(arena);
    if (answer->report) {
        jb_json_put(json, "report", answer->report);
        if (answer->complaint)
            jb_json_put(json, "error", error_json(arena, "not_stored", answer->complaint));
    } else {
        const char *kind = answer->started                      ? "not_stored"
                           : exit_status == JB_RUN_NOT_FOUND    ? "not_found"
                           : exit_status == JB_RUN_NOT_RUNNABLE ? "not_runnable"
                                                                : "refused";
        const char *message = said.count ? said.items[--said.count] : "out of memory";
        jb_json_put(json, "error", error_json(arena, kind, message));
    }
    jb_json_put(json, "notes", jb_json_texts(arena, &said));
    return json;
}

/* The streams end first, since a caller may read them to their end before it reads the answer. */
static bool send_answer(jb_arena *arena, const jb_json *answer)
{
    jb_error err;
    jb_bytes line = { 0 };
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    JB_AUTO(jb_fd_drop) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            close(fd);
    return jb_jcs(arena, answer, &line, &err) == JB_OK && jb_fd_write(CHANNEL, line) &&
           jb_fd_write(CHANNEL, jb_str("\n"));
}

int jb_command_embedded(jb_arena *arena, char *const *argv)
{
    struct stat channel;
    if (fstat(CHANNEL, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
        jb_say("only joulebox's libraries use this command: try `joulebox run`");
        return JB_EXIT_USAGE;
    }
    /* The run may use up the command's arena, and the refusal must still arrive. */
    JB_AUTO(jb_arena_drop) jb_arena own = jb_arena_capped(JB_GIB);
    jb_said said = { .arena = &own };
    jb_say_divert(&said);
    jb_error err;
    jb_run_answer answer = { .tell_vnc = tell_vnc };
    int status = JB_EXIT_USAGE;
    if (leave_caller(&err) == JB_OK && heed_channel(&err) == JB_OK &&
        check_options(argv, &err) == JB_OK)
        status = jb_command_run_answering(arena, argv, &answer);
    else
        jb_say("%s", err.text);
    jb_say_divert(NULL);
    return send_answer(&own, answer_json(&own, &answer, status, said.lines)) ? 0 : JB_EXIT_REFUSED;
}
