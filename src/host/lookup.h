/* The name service, which only the program joulebox-lookup calls. A static glibc cannot load its
 * modules safely, and neither they nor a name server's answers belong beside the signing key.
 *
 * Each question is a message on the control socket, and brings a socket for its answer. */
#pragma once

#include <limits.h>

#include "core/address.h"
#include "host/helper.h"

#define JB_LOOKUP_PROGRAM "joulebox-lookup"

enum { JB_LOOKUP_PROTOCOL = 1, JB_ADDRESSES_MAX = 8 };

typedef struct {
    uint32_t protocol;
    enum { JB_ASK_ADDRESSES, JB_ASK_HOME } kind;
    char name[JB_HOST_NAME_MAX + 1]; /* of the host whose addresses are wanted */
} jb_question;

typedef struct {
    jb_address items[JB_ADDRESSES_MAX];
    size_t count;
} jb_addresses;

/* glibc's EAI_ values are negative. */
enum { JB_LOOKUP_UNANSWERED = 1 };

typedef struct {
    int failure;            /* an EAI_ value or JB_LOOKUP_UNANSWERED; zero if there are addresses */
    jb_addresses addresses; /* best first, with the families taking turns */
} jb_resolution;

typedef struct {
    int os_errno;
    char path[PATH_MAX]; /* empty for a user whom the name service does not know */
} jb_home_answer;

/* The program, and its process while it has one. */
typedef struct jb_lookup jb_lookup;

/* `needed_by` is as for jb_helper_find. */
JB_MUST_USE jb_status jb_lookup_find(jb_arena *arena, const char *needed_by, jb_lookup **out,
                                     jb_error *err);

/* Start it before the unit, which may be able to write where it is installed. It gets only
 * the resolver's two variables, and is not waited for. Both do nothing for NULL. */
JB_MUST_USE jb_status jb_lookup_start(jb_lookup *lookup, jb_error *err);
void jb_lookup_stop(jb_lookup *lookup);

/* Asks for the addresses of `name`. Gives the socket on which the answer comes, or -1 with errno
 * set: EPIPE if nothing is there to ask, as when `lookup` is NULL. */
int jb_lookup_ask(const jb_lookup *lookup, const char *name);

/* Takes that answer and checks it. False while it has not come. */
JB_MUST_USE bool jb_lookup_hear(int socket, jb_resolution *out);

/* Asks, and waits for a bounded time. */
jb_resolution jb_lookup_resolve(const jb_lookup *lookup, const char *name);

const char *jb_lookup_failure_text(int failure);

/* Whether the program is there and answers. It asks no name server. */
JB_MUST_USE jb_status jb_lookup_try(jb_arena *arena, jb_error *err);

/* The home folder that the name service has for this user, or NULL if it has none. Starts and stops
 * a process of its own. */
JB_MUST_USE jb_status jb_lookup_home(jb_arena *arena, const char **out, jb_error *err);
