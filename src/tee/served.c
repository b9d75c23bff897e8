#include "tee/served.h"

#include <sodium.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "codec/pem.h"
#include "tee/x509.h"

static void add_pem(jb_buffer *out, jb_bytes der)
{
    enum { LINE_BYTES = 48 };
    jb_buffer lines = jb_buffer_in(out->arena);
    jb_buffer_add_byte(&lines, '\n');
    for (size_t at = 0; at < der.len; at += LINE_BYTES) {
        jb_bytes part = jb_bytes_of(der.data + at, jb_min(LINE_BYTES, der.len - at));
        jb_buffer_add_text(&lines, jb_base64(out->arena, part));
        jb_buffer_add_byte(&lines, '\n');
    }
    jb_pem_add_certificate(out, jb_buffer_bytes(&lines));
}

jb_status jb_served_certificates(jb_arena *arena, jb_bytes sent, jb_bytes *out, jb_error *err)
{
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    JB_TRY(jb_cert_pool_add(arena, &pool, sent, err));
    jb_buffer text = jb_buffer_in(arena);
    for (size_t i = 0; i < pool.count; i++)
        add_pem(&text, pool.items[i].der);
    return jb_buffer_finish(&text, out, err);
}

jb_status jb_served_crl(jb_arena *arena, jb_bytes sent, jb_bytes *out, jb_error *err)
{
    uint8_t *decoded = jb_arena_raw(arena, sent.len / 2 + 1);
    JB_TRY(jb_arena_check(arena, err));
    size_t len = 0;
    if (sent.len && sodium_hex2bin(decoded, sent.len / 2, (const char *)sent.data, sent.len, "\r\n",
                                   &len, NULL) == 0)
        sent = jb_bytes_of(decoded, len);
    X509_CRL *crl = NULL;
    JB_TRY(jb_crl_new(sent, &crl, err));
    X509_CRL_free(crl);
    *out = sent;
    return JB_OK;
}

jb_status jb_served_json(jb_arena *arena, jb_bytes sent, jb_bytes *out, jb_error *err)
{
    jb_json *value = NULL;
    if (jb_json_parse_foreign(arena, sent, &value, err) != JB_OK || value->kind != JB_JSON_OBJECT)
        return jb_fail(err, JB_E_MALFORMED, "not a JSON object");
    *out = sent;
    return JB_OK;
}

jb_status jb_served_issuer_chain(jb_arena *arena, jb_bytes sent, jb_bytes *out, jb_error *err)
{
    static const char name[] = "TCB-Info-Issuer-Chain:";
    const size_t len = sizeof name - 1;
    for (jb_bytes line; jb_text_split(&sent, '\n', &line);) {
        if (line.len <= len || strncasecmp((const char *)line.data, name, len) != 0)
            continue;
        jb_buffer chain = jb_buffer_in(arena);
        jb_percent_decode(&chain, jb_bytes_of(line.data + len, line.len - len));
        return jb_served_certificates(arena, jb_buffer_bytes(&chain), out, err);
    }
    return jb_fail(err, JB_E_MALFORMED, "the header TCB-Info-Issuer-Chain is missing");
}
