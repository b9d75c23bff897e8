#include "core/origin.h"

#include <stdio.h>

#include "base/text.h"
#include "core/egress.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443, OTHER_HTTPS_PORT = 8443, SYSTEM_PORTS = 1024 };

static uint16_t usual_port(bool secure)
{
    return secure ? HTTPS_PORT : HTTP_PORT;
}

jb_origin_text jb_origin_format(const jb_origin *origin)
{
    jb_origin_text out;
    const char *scheme = origin->secure ? "https" : "http";
    const jb_endpoint *at = &origin->endpoint;
    if (at->port == usual_port(origin->secure))
        snprintf(out.text, sizeof out.text, "%s://%.253s", scheme, at->host);
    else
        snprintf(out.text, sizeof out.text, "%s://%.253s:%u", scheme, at->host, at->port);
    return out;
}

/* The host under which the boundary would see the origin's connections. */
static jb_endpoint as_seen(const jb_endpoint *named)
{
    jb_address address;
    if (jb_address_parse(jb_str(named->host), &address))
        return jb_address_endpoint(jb_address_reached(address), named->port);
    if (jb_ends_with(named->host, "." JB_LOCALHOST))
        return (jb_endpoint){ JB_HOST_NAME, JB_LOCALHOST, named->port };
    return *named;
}

static jb_status parse(jb_arena *arena, const char *text, jb_origin *out, jb_error *err)
{
    bool socket = jb_starts_with(text, "ws://") || jb_starts_with(text, "wss://");
    jb_origin origin = { jb_starts_with(text, "https://") || jb_starts_with(text, "wss://"),
                         { 0 } };
    if (!socket && !origin.secure && !jb_starts_with(text, "http://"))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%.300s is neither http nor https: drop it; files are granted by --read, "
                       "and other protocols by --net",
                       text);
    const char *host = strstr(text, "://") + strlen("://");
    if (!strchr(host, ':') || jb_ends_with(host, "]"))
        host = jb_arena_format(arena, "%s:%u", host, usual_port(origin.secure));
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_endpoint_parse(host, &origin.endpoint, err));
    if (socket)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%.300s cannot be told from the pages beside it: grant %s, which carries "
                       "its WebSockets",
                       text, jb_origin_format(&origin).text);
    jb_origin seen = { origin.secure, as_seen(&origin.endpoint) };
    if (strcmp(seen.endpoint.host, origin.endpoint.host) != 0)
        return jb_fail(err, JB_E_UNSUPPORTED, "%.300s is another name for %s: grant and visit that",
                       text, jb_origin_format(&seen).text);
    *out = origin;
    return JB_OK;
}

jb_status jb_origins_of(jb_arena *arena, const jb_strings *texts, jb_origins *out, jb_error *err)
{
    jb_origins origins = { jb_arena_array(arena, texts->count, sizeof(jb_origin)), texts->count };
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0; i < texts->count; i++)
        JB_TRY_IN(parse(arena, texts->items[i], &origins.items[i], err), err, "browser origin");
    *out = origins;
    return JB_OK;
}

jb_status jb_url_origin(jb_arena *arena, const char *url, const char **out, jb_error *err)
{
    char scheme[sizeof "https"] = "";
    int used = 0;
    bool formed = sscanf(url, "%5[a-zA-Z]://%n", scheme, &used) == 1 && used > 0;
    for (char *at = scheme; *at; at++)
        *at |= 0x20;
    if (!formed || !jb_text_lists(jb_str("http https ws wss"), ' ', scheme))
        return jb_fail(err, JB_E_MALFORMED, "\"%.300s\" does not begin with http:// or https://",
                       url);
    /* As in a browser, a backslash ends the host, which begins after the last '@'. */
    const char *host = url + used;
    const char *end = host + strcspn(host, "/\\?#");
    const char *login = memrchr(host, '@', (size_t)(end - host));
    host = login ? login + 1 : host;
    bool secure = strcmp(scheme, "https") == 0 || strcmp(scheme, "wss") == 0;
    const char *origin =
        jb_arena_format(arena, "%s://%s", secure ? "https" : "http",
                        jb_arena_text(arena, jb_bytes_of(host, (size_t)(end - host))));
    JB_TRY(jb_arena_check(arena, err));
    return jb_origin_canonical(arena, origin, out, err);
}

bool jb_origins_have_plain(const jb_origins *origins)
{
    for (size_t i = 0; i < origins->count; i++)
        if (!origins->items[i].secure)
            return true;
    return false;
}

static void add_those_at(const jb_origins *origins, const char *host, uint16_t port,
                         jb_passage *passage)
{
    for (size_t i = 0; i < origins->count && passage->count < JB_COUNT(passage->items); i++) {
        const jb_origin *origin = &origins->items[i];
        if (origin->endpoint.port == port && strcmp(origin->endpoint.host, host) == 0)
            passage->items[passage->count++] = origin;
    }
}

jb_passage jb_origins_passage(const jb_origins *origins, const jb_endpoint *asked)
{
    jb_passage passage = { .count = 0 };
    jb_address address;
    add_those_at(origins, asked->host, asked->port, &passage);
    if (jb_address_parse(jb_str(asked->host), &address) && jb_address_is_localhost(address))
        add_those_at(origins, JB_LOCALHOST, asked->port, &passage);
    return passage;
}

/* A browser names the server unless it is an address (RFC 6066). A hello without the name could
 * reach whichever site the server shows by default. */
static bool serves(const jb_origin *origin, jb_hello hello, const jb_endpoint *server)
{
    if (hello == JB_HELLO_NOT_TLS)
        return !origin->secure;
    if (hello == JB_HELLO_NAMELESS)
        return origin->secure && origin->endpoint.kind != JB_HOST_NAME;
    return hello == JB_HELLO_NAMED && origin->secure &&
           strcmp(server->host, origin->endpoint.host) == 0;
}

bool jb_passage_carries(const jb_passage *passage, jb_hello hello, const jb_endpoint *server,
                        jb_origin *asked)
{
    *asked = (jb_origin){ hello != JB_HELLO_NOT_TLS, { 0 } };
    if (passage->count == 0)
        return false;
    asked->endpoint = hello == JB_HELLO_NAMED ? *server : passage->items[0]->endpoint;
    asked->endpoint.port = passage->items[0]->endpoint.port;
    for (size_t i = 0; i < passage->count; i++)
        if (serves(passage->items[i], hello, server))
            return true;
    return false;
}

bool jb_origin_is_background(const jb_origin *origin)
{
    static const char *const hosts[] = { "android.clients.google.com", "clients2.google.com",
                                         "content-autofill.googleapis.com", "redirector.gvt1.com",
                                         "update.googleapis.com" };
    return jb_name_index(hosts, JB_COUNT(hosts), jb_str(origin->endpoint.host)) >= 0;
}

static bool serves_no_pages(uint16_t port)
{
    /* SQL Server, Oracle, MySQL, PostgreSQL, AMQP, Redis, memcached, MongoDB */
    static const uint16_t ports[] = { 1433, 1521, 3306, 5432, 5672, 6379, 11211, 27017 };
    for (size_t i = 0; i < JB_COUNT(ports); i++)
        if (port == ports[i])
            return true;
    return port < SYSTEM_PORTS && port != HTTP_PORT && port != HTTPS_PORT;
}

bool jb_origins_guess(const jb_origins *origins, const jb_endpoint *refused, jb_origin *out)
{
    uint16_t port = refused->port;
    if (serves_no_pages(port))
        return false;
    *out = (jb_origin){ port == HTTPS_PORT || port == OTHER_HTTPS_PORT, *refused };
    /* On any other port, a neighbour that was granted is the best sign there is. */
    for (size_t i = 0; port != HTTP_PORT && !out->secure && i < origins->count; i++) {
        const jb_origin *granted = &origins->items[i];
        out->secure = granted->secure && (granted->endpoint.port == port ||
                                          strcmp(granted->endpoint.host, refused->host) == 0);
    }
    return true;
}
