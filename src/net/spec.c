#include "net/spec.h"

#include <stdlib.h>

/* The name of the one that counts. As in curl, that is the first unless it is unset or empty. */
static const char *either(const char *lower, const char *upper)
{
    const char *value = getenv(lower);
    return value && *value ? lower : upper;
}

static jb_status read_proxy(jb_arena *arena, jb_net_spec *spec, jb_error *err)
{
    const char *variable = either("https_proxy", "HTTPS_PROXY");
    const char *url = getenv(variable);
    const char *no_proxy = getenv(either("no_proxy", "NO_PROXY"));
    spec->no_proxy = no_proxy ? no_proxy : "";
    spec->proxied = url && *url;
    bool needed = false;
    for (size_t i = 0; i < spec->egress.outbound.count; i++)
        needed = needed || jb_net_spec_proxies(spec, &spec->egress.outbound.items[i]);
    for (size_t i = 0; i < spec->egress.origins.count; i++)
        needed = needed || jb_net_spec_proxies(spec, &spec->egress.origins.items[i].endpoint);
    spec->proxied = needed;
    if (!url || !needed || jb_proxy_parse(arena, url, &spec->proxy, err) == JB_OK)
        return JB_OK;
    jb_error_prefix(err, "%s", variable);
    return jb_error_append(err, "change it or unset it, or list the granted hosts in NO_PROXY");
}

bool jb_endpoint_needs_lookup(const jb_endpoint *endpoint)
{
    return endpoint->kind != JB_HOST_IPV4 && endpoint->kind != JB_HOST_IPV6 &&
           !jb_endpoint_is_localhost(endpoint);
}

static bool needs_lookup(const jb_net_spec *spec)
{
    bool needed = spec->proxied && jb_endpoint_needs_lookup(&spec->proxy.server);
    for (size_t i = 0; i < spec->egress.outbound.count; i++)
        needed = needed || jb_endpoint_needs_lookup(&spec->egress.outbound.items[i]);
    for (size_t i = 0; i < spec->egress.origins.count; i++)
        needed = needed || jb_endpoint_needs_lookup(&spec->egress.origins.items[i].endpoint);
    return needed;
}

jb_status jb_net_spec_of(jb_arena *arena, const jb_grants *grants, jb_net_spec *out, jb_error *err)
{
    jb_net_spec spec = { .inbound = grants->network.inbound_ports };
    if (spec.inbound.count > JB_NET_PORTS_MAX)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "at most %d ports can be published: --listen on fewer", JB_NET_PORTS_MAX);
    JB_TRY(jb_egress_of(arena, grants, &spec.egress, err));
    JB_TRY(read_proxy(arena, &spec, err));
    if (spec.proxied && jb_endpoint_published(&spec.proxy.server, &spec.inbound))
        return jb_fail(err, JB_E_DENIED,
                       "the unit's own server would be taken for your proxy: drop --listen %u",
                       spec.proxy.server.port);
    if (needs_lookup(&spec))
        JB_TRY(jb_lookup_find(arena, "reaching a host by its name needs", &spec.lookup, err));
    *out = spec;
    return JB_OK;
}

bool jb_net_spec_proxies(const jb_net_spec *spec, const jb_endpoint *destination)
{
    return spec->proxied && !jb_endpoint_is_loopback(destination) &&
           !jb_proxy_exempts(spec->no_proxy, destination);
}
