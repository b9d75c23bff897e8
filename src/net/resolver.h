/* Resolves names as the host's programs do, without waiting for the answer. */
#pragma once

#include "host/lookup.h"
#include "host/poller.h"

typedef struct jb_resolver jb_resolver;

/* NULL when there is no memory. Both are borrowed. */
jb_resolver *jb_resolver_new(jb_poller *poller, const jb_lookup *service);
void jb_resolver_free(jb_resolver *resolver);

/* False while the answer is not known. Ask again when the poller is due, as each answer makes it.
 */
JB_MUST_USE bool jb_resolver_find(jb_resolver *resolver, const char *name, jb_resolution *out);

/* Gives the addresses of an endpoint that needs no lookup: an address, or localhost. */
bool jb_addresses_known(const jb_endpoint *endpoint, bool v4_first, jb_addresses *out);
