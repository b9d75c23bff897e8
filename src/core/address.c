#include "core/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/endian.h"

enum { V4_AT = 12 };

static const jb_address mapped = { { [10] = 0xff, 0xff } };

jb_address jb_address_of_v4(uint32_t number)
{
    jb_address address = mapped;
    for (size_t i = 0; i < 4; i++)
        address.bytes[V4_AT + i] = (uint8_t)(number >> (24 - 8 * i));
    return address;
}

bool jb_address_is_v4(jb_address address)
{
    return jb_address_within(address, mapped, 96);
}

static uint32_t word_at(const uint8_t *at)
{
    return (uint32_t)jb_big_endian(jb_bytes_of(at, 4));
}

uint32_t jb_address_v4(jb_address address)
{
    return word_at(address.bytes + V4_AT);
}

bool jb_address_within(jb_address address, jb_address network, unsigned bits)
{
    size_t whole = bits / 8;
    return memcmp(address.bytes, network.bytes, whole) == 0 &&
           (bits % 8 == 0 || (address.bytes[whole] ^ network.bytes[whole]) >> (8 - bits % 8) == 0);
}

jb_address jb_address_localhost(bool v4)
{
    return v4 ? jb_address_of_v4(INADDR_LOOPBACK) : (jb_address){ { [15] = 1 } };
}

bool jb_address_is_localhost(jb_address address)
{
    return jb_address_equal(address, jb_address_localhost(jb_address_is_v4(address)));
}

bool jb_address_is_loopback(jb_address address)
{
    return jb_address_is_v4(address) ? address.bytes[V4_AT] == 127
                                     : jb_address_is_localhost(address);
}

jb_address jb_address_reached(jb_address address)
{
    bool v4 = jb_address_is_v4(address);
    bool unspecified = jb_address_equal(address, v4 ? mapped : (jb_address){ { 0 } });
    return unspecified ? jb_address_localhost(v4) : address;
}

static jb_scope scope_of_v4(uint32_t number)
{
    static const struct {
        uint8_t first[4], bits;
        jb_scope scope;
    } ranges[] = {
        { { 0 }, 8, JB_SCOPE_LOCAL },
        { { 127 }, 8, JB_SCOPE_LOCAL },
        { { 169, 254 }, 16, JB_SCOPE_LOCAL },
        { { 224 }, 4, JB_SCOPE_LOCAL }, /* multicast */
        { { 10 }, 8, JB_SCOPE_PRIVATE },
        { { 100, 64 }, 10, JB_SCOPE_PRIVATE }, /* carrier-grade NAT */
        { { 172, 16 }, 12, JB_SCOPE_PRIVATE },
        { { 192, 0, 0 }, 24, JB_SCOPE_PRIVATE }, /* protocol assignments */
        { { 192, 168 }, 16, JB_SCOPE_PRIVATE },
        { { 198, 18 }, 15, JB_SCOPE_PRIVATE }, /* benchmarking */
        { { 240 }, 4, JB_SCOPE_PRIVATE },      /* reserved, and used inside some clouds */
    };
    for (size_t i = 0; i < JB_COUNT(ranges); i++)
        if ((number ^ word_at(ranges[i].first)) >> (32 - ranges[i].bits) == 0)
            return ranges[i].scope;
    return JB_SCOPE_PUBLIC;
}

jb_scope jb_address_scope(jb_address address)
{
    /* The first row that fits gives the scope, which an IPv4 address at `v4_at` may narrow. */
    static const struct {
        jb_address first;
        uint8_t bits, v4_at;
        bool inverted;
        jb_scope scope;
    } ranges[] = {
        { { { [10] = 0xff, 0xff } }, 96, V4_AT, false, JB_SCOPE_PUBLIC },          /* mapped */
        { { { 0, 0x64, 0xff, 0x9b } }, 96, V4_AT, false, JB_SCOPE_PUBLIC },        /* NAT64 */
        { { { 0, 0x64, 0xff, 0x9b, 0, 1 } }, 48, V4_AT, false, JB_SCOPE_PRIVATE }, /* a site's */
        { { { 0 } }, 64, V4_AT, false, JB_SCOPE_PRIVATE },     /* ::1, compatible and translated */
        { { { 0x20, 0x02 } }, 16, 2, false, JB_SCOPE_PUBLIC }, /* 6to4 */
        { { { 0x20, 0x01 } }, 32, V4_AT, true, JB_SCOPE_PUBLIC }, /* Teredo */
        { { { 0x20 } }, 3, 0, false, JB_SCOPE_PUBLIC },
        { { { 0xfe, 0x80 } }, 10, 0, false, JB_SCOPE_LOCAL },
        { { { 0xff } }, 8, 0, false, JB_SCOPE_LOCAL }, /* multicast */
    };
    for (size_t i = 0; i < JB_COUNT(ranges); i++) {
        if (!jb_address_within(address, ranges[i].first, ranges[i].bits))
            continue;
        if (!ranges[i].v4_at)
            return ranges[i].scope;
        uint32_t inner = word_at(address.bytes + ranges[i].v4_at);
        jb_scope scope = scope_of_v4(ranges[i].inverted ? ~inner : inner);
        return scope < ranges[i].scope ? scope : ranges[i].scope;
    }
    return JB_SCOPE_PRIVATE; /* unique-local, site-local, and all that is not assigned */
}

bool jb_address_parse(jb_bytes text, jb_address *out)
{
    char plain[INET6_ADDRSTRLEN];
    bool bracketed = text.len >= 2 && text.data[0] == '[' && text.data[text.len - 1] == ']';
    if (bracketed)
        text = jb_bytes_of(text.data + 1, text.len - 2);
    if (text.len == 0 || text.len >= sizeof plain || memchr(text.data, 0, text.len))
        return false;
    memcpy(plain, text.data, text.len);
    plain[text.len] = '\0';
    jb_address address = mapped;
    if ((bracketed || inet_pton(AF_INET, plain, address.bytes + V4_AT) != 1) &&
        inet_pton(AF_INET6, plain, address.bytes) != 1)
        return false;
    *out = address;
    return true;
}

jb_endpoint jb_address_endpoint(jb_address address, uint16_t port)
{
    bool v4 = jb_address_is_v4(address);
    jb_endpoint endpoint = { .kind = v4 ? JB_HOST_IPV4 : JB_HOST_IPV6, .port = port };
    char plain[INET6_ADDRSTRLEN] = "";
    inet_ntop(v4 ? AF_INET : AF_INET6, address.bytes + (v4 ? V4_AT : 0), plain, sizeof plain);
    snprintf(endpoint.host, sizeof endpoint.host, v4 ? "%s" : "[%s]", plain);
    return endpoint;
}
