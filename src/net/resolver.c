#include "net/resolver.h"

#include <netdb.h>
#include <stdlib.h>

#include "base/number.h"
#include "core/egress.h"
#include "host/clock.h"
#include "host/fd.h"

/* Each open question holds a thread of joulebox-lookup. */
enum { THREADS_MAX = 16, ANSWERS_KEPT = 128 };
enum { SUCCESS_KEPT_US = 30000000, FAILURE_KEPT_US = 1000000 };

typedef char host_name[JB_HOST_NAME_MAX + 1];

typedef struct {
    jb_resolver *resolver;
    jb_watched answer; /* without a descriptor while the place is free */
    host_name name;
} lookup;

struct jb_resolver {
    jb_poller *poller;
    const jb_lookup *service;
    lookup lookups[THREADS_MAX];
    size_t answered;
    struct {
        uint64_t until_us;
        host_name name;
        jb_resolution resolution;
    } kept[ANSWERS_KEPT];
};

/* Returns a failure, or zero. */
static int start(lookup *place, const char *name)
{
    int socket = jb_lookup_ask(place->resolver->service, name);
    if (socket < 0 && errno == EPIPE)
        return JB_LOOKUP_UNANSWERED;
    memcpy(place->name, name, strlen(name) + 1);
    return jb_watched_take(place->resolver->poller, &place->answer, socket, EPOLLIN) ? 0
                                                                                     : EAI_MEMORY;
}

static void keep_answer(void *owner)
{
    lookup *place = owner;
    jb_resolver *resolver = place->resolver;
    jb_resolution resolution;
    if (!jb_lookup_hear(place->answer.fd, &resolution))
        return;
    jb_watched_drop(resolver->poller, &place->answer);
    size_t at = resolver->answered++ % ANSWERS_KEPT;
    memcpy(resolver->kept[at].name, place->name, sizeof place->name);
    resolver->kept[at].resolution = resolution;
    resolver->kept[at].until_us =
        jb_steady_us() + (resolution.failure ? FAILURE_KEPT_US : SUCCESS_KEPT_US);
    jb_poller_wake_by(resolver->poller, 0);
}

jb_resolver *jb_resolver_new(jb_poller *poller, const jb_lookup *service)
{
    jb_resolver *resolver = calloc(1, sizeof *resolver);
    if (!resolver)
        return NULL;
    resolver->poller = poller;
    resolver->service = service;
    for (size_t i = 0; i < THREADS_MAX; i++) {
        lookup *place = &resolver->lookups[i];
        place->resolver = resolver;
        place->answer = (jb_watched){ .fd = -1, .wake = keep_answer, .owner = place };
    }
    return resolver;
}

void jb_resolver_free(jb_resolver *resolver)
{
    for (size_t i = 0; resolver && i < THREADS_MAX; i++)
        jb_watched_drop(resolver->poller, &resolver->lookups[i].answer);
    free(resolver);
}

bool jb_resolver_find(jb_resolver *resolver, const char *name, jb_resolution *out)
{
    uint64_t now_us = jb_steady_us();
    for (size_t i = 0; i < jb_min(resolver->answered, ANSWERS_KEPT); i++) {
        if (now_us < resolver->kept[i].until_us && strcmp(resolver->kept[i].name, name) == 0) {
            *out = resolver->kept[i].resolution;
            return true;
        }
    }
    lookup *vacant = NULL;
    for (size_t i = 0; i < THREADS_MAX; i++) {
        lookup *place = &resolver->lookups[i];
        if (place->answer.fd < 0)
            vacant = place;
        else if (strcmp(place->name, name) == 0)
            return false;
    }
    int failure = vacant ? start(vacant, name) : 0;
    if (failure)
        *out = (jb_resolution){ .failure = failure };
    return failure != 0;
}

bool jb_addresses_known(const jb_endpoint *endpoint, bool v4_first, jb_addresses *out)
{
    jb_address address;
    if (jb_endpoint_is_localhost(endpoint))
        *out = (jb_addresses){
            { jb_address_localhost(v4_first), jb_address_localhost(!v4_first) },
            2,
        };
    else if (jb_address_parse(jb_str(endpoint->host), &address))
        *out = (jb_addresses){ { address }, 1 };
    else
        return false;
    return true;
}
