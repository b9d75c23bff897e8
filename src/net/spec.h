/* The network of a run, frozen before it starts. */
#pragma once

#include "core/egress.h"
#include "core/proxy.h"
#include "host/lookup.h"

enum { JB_NET_PORTS_MAX = 256 };

typedef struct {
    jb_egress egress;
    jb_ports inbound;
    bool proxied;
    jb_proxy proxy;
    const char *no_proxy;
    jb_lookup *lookup; /* NULL if no name can need resolving; else the run starts and stops it */
} jb_net_spec;

/* Reads the operator's proxy variables, if some grant could need them. */
JB_MUST_USE jb_status jb_net_spec_of(jb_arena *arena, const jb_grants *grants, jb_net_spec *out,
                                     jb_error *err);

bool jb_net_spec_proxies(const jb_net_spec *spec, const jb_endpoint *destination);

/* Whether it is or covers a name that only the name service knows. */
bool jb_endpoint_needs_lookup(const jb_endpoint *endpoint);
