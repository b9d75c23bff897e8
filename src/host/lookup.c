#include "host/lookup.h"

#include <netdb.h>
#include <poll.h>
#include <stdlib.h>

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"

enum { PATIENCE_US = 30000000 };

struct jb_lookup {
    const char *program;
    char **envp;
    jb_helper helper;
};

/* The program loads modules while the unit runs. Many variables name a file or a folder for the
 * loader or a module to read, and the unit may be able to write there. These two name none. */
static char **resolvers_variables(jb_arena *arena)
{
    static const char *const names[] = { "LOCALDOMAIN", "RES_OPTIONS" };
    char **kept = jb_arena_array(arena, JB_COUNT(names) + 1, sizeof *kept);
    for (size_t i = 0, at = 0; kept && i < JB_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            kept[at++] = (char *)jb_arena_format(arena, "%s=%s", names[i], value);
    }
    return kept;
}

static jb_status locate(jb_arena *arena, const char *needed_by, jb_lookup *out, jb_error *err)
{
    *out = (jb_lookup){ .envp = resolvers_variables(arena), .helper = JB_NO_HELPER };
    JB_TRY(jb_arena_check(arena, err));
    return jb_helper_find(arena, JB_LOOKUP_PROGRAM, needed_by, &out->program, err);
}

jb_status jb_lookup_find(jb_arena *arena, const char *needed_by, jb_lookup **out, jb_error *err)
{
    jb_lookup *lookup = jb_arena_array(arena, 1, sizeof *lookup);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(locate(arena, needed_by, lookup, err));
    *out = lookup;
    return JB_OK;
}

jb_status jb_lookup_start(jb_lookup *lookup, jb_error *err)
{
    return lookup ? jb_helper_launch(lookup->program, lookup->envp, &lookup->helper, err) : JB_OK;
}

void jb_lookup_stop(jb_lookup *lookup)
{
    if (lookup)
        jb_helper_reap(&lookup->helper);
}

static int ask(const jb_lookup *lookup, const jb_question *question)
{
    int ends[2];
    errno = EPIPE;
    if (!lookup || lookup->helper.control < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    JB_AUTO(jb_fd_drop) int ours = ends[0];
    JB_AUTO(jb_fd_drop) int theirs = ends[1];
    if (jb_helper_post(&lookup->helper, question, sizeof *question, &theirs, 1, MSG_DONTWAIT))
        return jb_fd_take(&ours);
    if (errno == ECONNRESET)
        errno = EPIPE;
    return -1;
}

int jb_lookup_ask(const jb_lookup *lookup, const char *name)
{
    jb_question question;
    memset(&question, 0, sizeof question);
    question.protocol = JB_LOOKUP_PROTOCOL;
    question.kind = JB_ASK_ADDRESSES;
    memcpy(question.name, name, strnlen(name, JB_HOST_NAME_MAX));
    return ask(lookup, &question);
}

/* Gives the whole size of the message, and takes none of its descriptors. */
static ssize_t take(int socket, void *answer, size_t size)
{
    return recv(socket, answer, size, MSG_DONTWAIT | MSG_TRUNC);
}

bool jb_lookup_hear(int socket, jb_resolution *out)
{
    jb_resolution told;
    ssize_t got = take(socket, &told, sizeof told);
    if (got < 0 && errno == EAGAIN)
        return false;
    *out = (jb_resolution){ 0 };
    if (got != sizeof told || told.addresses.count > JB_ADDRESSES_MAX)
        out->failure = JB_LOOKUP_UNANSWERED;
    else if (told.failure || told.addresses.count == 0)
        out->failure = told.failure ? told.failure : EAI_NONAME;
    else
        out->addresses.count = told.addresses.count;
    for (size_t i = 0; i < out->addresses.count; i++)
        out->addresses.items[i] = jb_address_reached(told.addresses.items[i]);
    return true;
}

static bool await(int socket)
{
    uint64_t deadline_us = jb_steady_us() + PATIENCE_US;
    for (uint64_t left_us; (left_us = jb_left(deadline_us, jb_steady_us())) > 0;) {
        int ready = poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, (int)(left_us / 1000) + 1);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0;
    }
    errno = EAGAIN;
    return false;
}

jb_resolution jb_lookup_resolve(const jb_lookup *lookup, const char *name)
{
    JB_AUTO(jb_fd_drop) int socket = jb_lookup_ask(lookup, name);
    jb_resolution found;
    if (socket < 0 || !await(socket) || !jb_lookup_hear(socket, &found))
        return (jb_resolution){ .failure = JB_LOOKUP_UNANSWERED };
    return found;
}

const char *jb_lookup_failure_text(int failure)
{
    return failure == JB_LOOKUP_UNANSWERED ? JB_LOOKUP_PROGRAM " gave no answer"
                                           : gai_strerror(failure);
}

jb_status jb_lookup_try(jb_arena *arena, jb_error *err)
{
    jb_lookup lookup;
    JB_TRY(locate(arena, "reaching a host by its name needs", &lookup, err));
    jb_status status = jb_lookup_start(&lookup, err);
    if (status == JB_OK && jb_lookup_resolve(&lookup, "127.0.0.1").failure)
        status = jb_helper_blame(lookup.program, err);
    jb_lookup_stop(&lookup);
    return status;
}

static jb_status ask_home(jb_lookup *lookup, jb_home_answer *out, jb_error *err)
{
    static const jb_question question = { JB_LOOKUP_PROTOCOL, JB_ASK_HOME, "" };
    JB_TRY(jb_lookup_start(lookup, err));
    JB_AUTO(jb_fd_drop) int socket = ask(lookup, &question);
    if (socket < 0 && errno != EPIPE)
        return jb_fail_errno(err, "cannot ask " JB_LOOKUP_PROGRAM);
    if (socket < 0 || !await(socket) || take(socket, out, sizeof *out) != sizeof *out ||
        !memchr(out->path, '\0', sizeof out->path))
        return jb_helper_blame(lookup->program, err);
    errno = out->os_errno;
    return errno ? jb_fail_errno(err, "the name service failed") : JB_OK;
}

jb_status jb_lookup_home(jb_arena *arena, const char **out, jb_error *err)
{
    jb_lookup lookup;
    JB_TRY(locate(arena, "asking the name service needs", &lookup, err));
    jb_home_answer answer = { 0 };
    jb_status status = ask_home(&lookup, &answer, err);
    jb_lookup_stop(&lookup);
    JB_TRY(status);
    *out = answer.path[0] ? jb_arena_text(arena, jb_str(answer.path)) : NULL;
    return jb_arena_check(arena, err);
}
