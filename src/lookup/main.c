/* joulebox-lookup: answers the questions of host/lookup.h until its control socket closes.
 *
 * getaddrinfo blocks and cannot be cancelled, so each question has a thread, which shares nothing.
 * The asker bounds their number. */
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "host/fd.h"
#include "host/lookup.h"
#include "host/socket.h"

typedef struct {
    jb_question question;
    int socket;
} errand;

static const struct addrinfo *next_of(const struct addrinfo *item, int family, bool same)
{
    while (item && (item->ai_family == family) != same)
        item = item->ai_next;
    return item;
}

/* A family without a route then costs one attempt, and not one for each of its addresses. */
static void interleave(const struct addrinfo *list, jb_addresses *addresses)
{
    int preferred = list->ai_family;
    const struct addrinfo *next[2] = { list, next_of(list, preferred, false) };
    for (int turn = 0; (next[0] || next[1]) && addresses->count < JB_ADDRESSES_MAX; turn = !turn) {
        if (!next[turn])
            continue;
        jb_sockaddr address = { .len =
                                    (socklen_t)jb_min(next[turn]->ai_addrlen, sizeof address.v6) };
        memcpy(&address.v6, next[turn]->ai_addr, address.len);
        jb_peer peer;
        if (jb_sockaddr_read(&address, &peer))
            addresses->items[addresses->count++] = peer.address;
        next[turn] = next_of(next[turn]->ai_next, preferred, turn == 0);
    }
}

static void tell_addresses(int socket, const char *name)
{
    struct addrinfo *list = NULL;
    jb_resolution answer = {
        .failure = getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list),
    };
    if (!answer.failure) {
        interleave(list, &answer.addresses);
        freeaddrinfo(list);
    }
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
}

/* A process is asked this once, so getpwuid's one buffer will do. */
static void tell_home(int socket)
{
    jb_home_answer answer = { 0 };
    errno = 0;
    const struct passwd *user = getpwuid(geteuid());
    if (!user)
        answer.os_errno = errno == ENOENT || errno == ESRCH ? 0 : errno;
    else if (user->pw_dir && strlen(user->pw_dir) >= sizeof answer.path)
        answer.os_errno = ENAMETOOLONG;
    else if (user->pw_dir)
        memcpy(answer.path, user->pw_dir, strlen(user->pw_dir));
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void *run_errand(void *owned)
{
    errand *it = owned;
    if (it->question.kind == JB_ASK_HOME)
        tell_home(it->socket);
    else
        tell_addresses(it->socket, it->question.name);
    close(it->socket);
    free(it);
    return NULL;
}

/* Takes `socket`. Where there is no room for a thread, the other questions wait for this one. */
static void start_errand(const jb_question *question, int socket)
{
    errand *it = malloc(sizeof *it);
    if (!it) {
        close(socket);
        return;
    }
    *it = (errand){ *question, socket };
    it->question.name[JB_HOST_NAME_MAX] = '\0';
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_errand, it) == 0)
        pthread_detach(thread);
    else
        run_errand(it);
}

int main(void)
{
    jb_question question;
    int fds[JB_HELPER_FDS_MAX];
    while (jb_helper_receive(&question, sizeof question, fds) == 1 &&
           question.protocol == JB_LOOKUP_PROTOCOL)
        start_errand(&question, fds[0]);
    if (errno == EPIPE)
        _exit(0); /* threads may still be inside the C library */
    fputs(JB_LOOKUP_PROGRAM ": only the joulebox of the same build starts this program\n", stderr);
    _exit(2);
}
