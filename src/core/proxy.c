#include "core/proxy.h"

#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "core/address.h"

enum { DEFAULT_PORT = 1080 }; /* curl's */

/* `lower` is in lower case. */
static bool spells(jb_bytes text, const char *lower)
{
    if (text.len != strlen(lower))
        return false;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if ((c >= 'A' && c <= 'Z' ? c | 0x20 : c) != (uint8_t)lower[i])
            return false;
    }
    return true;
}

static const char *authorization_for(jb_arena *arena, jb_bytes login)
{
    jb_buffer plain = jb_buffer_in(arena);
    jb_percent_decode(&plain, login);
    if (!memchr(login.data, ':', login.len))
        jb_buffer_add_byte(&plain, ':');
    return jb_arena_format(arena, "Proxy-Authorization: Basic %s\r\n",
                           jb_base64(arena, jb_buffer_bytes(&plain)));
}

static bool read_server(jb_bytes text, jb_endpoint *out)
{
    const uint8_t *colon = memrchr(text.data, ':', text.len);
    uint64_t port = DEFAULT_PORT;
    if (colon && text.data[text.len - 1] != ']') {
        size_t host_len = (size_t)(colon - text.data);
        if (!jb_decimal(jb_bytes_of(colon + 1, text.len - host_len - 1), &port))
            return false;
        text.len = host_len;
    }
    return port > 0 && port <= UINT16_MAX && jb_endpoint_of(text, (uint16_t)port, out);
}

jb_status jb_proxy_parse(jb_arena *arena, const char *url, jb_proxy *out, jb_error *err)
{
    const char *mark = strstr(url, "://");
    if (mark && !spells(jb_bytes_of(url, (size_t)(mark - url)), "http"))
        return jb_fail(err, JB_E_UNSUPPORTED, "only an http:// proxy can be used");
    const char *login = mark ? mark + strlen("://") : url;
    const char *at = strrchr(login, '@');
    const char *server = at ? at + 1 : login;
    jb_proxy proxy = { .authorization = "" };
    if (!read_server(jb_bytes_of(server, strcspn(server, "/")), &proxy.server))
        return jb_fail(err, JB_E_MALFORMED, "a proxy is http://[USER:PASSWORD@]HOST:PORT");
    if (at && at - login > JB_PROXY_LOGIN_MAX)
        return jb_fail(err, JB_E_MALFORMED, "the user and password are longer than %d bytes",
                       JB_PROXY_LOGIN_MAX);
    if (at)
        proxy.authorization = authorization_for(arena, jb_bytes_of(login, (size_t)(at - login)));
    JB_TRY(jb_arena_check(arena, err));
    *out = proxy;
    return JB_OK;
}

/* An entry names a domain and all beneath it. A dot at either end changes nothing. */
static bool names_host(jb_bytes entry, const char *host)
{
    if (entry.len && entry.data[entry.len - 1] == '.')
        entry.len--;
    if (entry.len && entry.data[0] == '.')
        entry = jb_bytes_of(entry.data + 1, entry.len - 1);
    size_t len = strlen(host);
    return entry.len <= len && spells(entry, host + len - entry.len) &&
           (entry.len == len || host[len - entry.len - 1] == '.');
}

static bool names_address(jb_bytes entry, jb_address address)
{
    jb_bytes first;
    jb_address network;
    if (!jb_text_split(&entry, '/', &first) || !jb_address_parse(first, &network))
        return false;
    uint64_t most = jb_address_is_v4(network) ? 32 : 128;
    uint64_t bits = most;
    return (entry.len == 0 || jb_decimal(entry, &bits)) && bits <= most &&
           jb_address_is_v4(network) == jb_address_is_v4(address) &&
           jb_address_within(address, network, (unsigned)(128 - most + bits));
}

bool jb_proxy_exempts(const char *list, const jb_endpoint *destination)
{
    static const char separators[] = ", \t";
    if (strcmp(list, "*") == 0)
        return true;
    jb_address address;
    bool numeric = jb_address_parse(jb_str(destination->host), &address);
    while (*(list += strspn(list, separators))) {
        jb_bytes entry = jb_bytes_of(list, strcspn(list, separators));
        if (numeric ? names_address(entry, address) : names_host(entry, destination->host))
            return true;
        list += entry.len;
    }
    return false;
}

size_t jb_proxy_write_request(const jb_proxy *proxy, const jb_endpoint *destination,
                              char out[JB_PROXY_HEAD_MAX])
{
    const char *host = destination->host;
    snprintf(out, JB_PROXY_HEAD_MAX, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n%s\r\n", host,
             destination->port, host, destination->port, proxy->authorization);
    return strlen(out);
}

int jb_proxy_read_reply(jb_bytes stream, size_t *head_len)
{
    static const char form[] = "HTTP/1.# ###"; /* # is a digit */
    enum { STATUS_AT = 9, STATUS_END = sizeof form - 1 };
    const uint8_t *text = stream.data;
    size_t len = jb_min(stream.len, JB_PROXY_HEAD_MAX);
    for (size_t i = 0; i < len && i < STATUS_END; i++)
        if (form[i] == '#' ? text[i] < '0' || text[i] > '9' : text[i] != (uint8_t)form[i])
            return JB_PROXY_MALFORMED;
    for (size_t i = STATUS_END + 1; i < len; i++) {
        if (text[i] != '\n' || text[i - (text[i - 1] == '\r' ? 2 : 1)] != '\n')
            continue;
        uint64_t status = 0;
        if (!jb_decimal(jb_bytes_of(text + STATUS_AT, 3), &status) || status < 100 ||
            text[STATUS_END] > ' ')
            return JB_PROXY_MALFORMED;
        *head_len = i + 1;
        return (int)status;
    }
    return len < JB_PROXY_HEAD_MAX ? JB_PROXY_INCOMPLETE : JB_PROXY_MALFORMED;
}
