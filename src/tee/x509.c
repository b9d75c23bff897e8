#include "tee/x509.h"

#include <time.h>

#include "base/endian.h"
#include "codec/encoding.h"
#include "codec/pem.h"
#include "codec/rfc3339.h"

void jb_cert_pool_drop(jb_cert_pool *pool)
{
    while (pool->count)
        X509_free(pool->items[--pool->count].x509);
}

static jb_status add_der(jb_cert_pool *pool, jb_bytes der, jb_error *err)
{
    for (size_t i = 0; i < pool->count; i++)
        if (jb_bytes_equal(pool->items[i].der, der))
            return JB_OK;
    if (pool->count == JB_CERT_POOL_MAX)
        return jb_fail(err, JB_E_MALFORMED, "there are more than %d certificates",
                       JB_CERT_POOL_MAX);
    const uint8_t *end = der.data;
    X509 *x509 = der.len ? d2i_X509(NULL, &end, (long)der.len) : NULL;
    if (!x509 || end != der.data + der.len) {
        X509_free(x509);
        return jb_fail(err, JB_E_MALFORMED, "not an X.509 certificate in PEM or DER");
    }
    pool->items[pool->count++] = (jb_cert){ x509, der };
    return JB_OK;
}

jb_status jb_cert_pool_add(jb_arena *arena, jb_cert_pool *pool, jb_bytes file, jb_error *err)
{
    jb_bytes rest = file;
    jb_bytes body;
    if (!jb_pem_next_certificate(&rest, &body))
        return add_der(pool, file, err);
    do {
        jb_bytes der;
        if (!jb_base64_read(arena, body, &der))
            return jb_fail(err, JB_E_MALFORMED, "a PEM certificate is not base64");
        JB_TRY(add_der(pool, der, err));
    } while (jb_pem_next_certificate(&rest, &body));
    return JB_OK;
}

static const char *common_name(jb_arena *arena, const X509_NAME *name)
{
    char text[65] = "";
    X509_NAME_get_text_by_NID(name, NID_commonName, text, sizeof text);
    return jb_arena_text(arena, jb_str(text));
}

const char *jb_cert_name(jb_arena *arena, const jb_cert *cert)
{
    return common_name(arena, X509_get_subject_name(cert->x509));
}

jb_status jb_period_check(jb_arena *arena, int64_t from_s, int64_t until_s, int64_t at_s,
                          jb_error *err)
{
    if (at_s < from_s)
        return jb_fail(err, JB_E_DENIED, "not valid until %s, and the time is %s",
                       jb_rfc3339(arena, from_s), jb_rfc3339(arena, at_s));
    if (at_s >= until_s)
        return jb_fail(err, JB_E_DENIED,
                       "expired at %s, and the time is %s: get a fresh one, or name the time of "
                       "old evidence with --at",
                       jb_rfc3339(arena, until_s), jb_rfc3339(arena, at_s));
    return JB_OK;
}

static jb_status check_dates(jb_arena *arena, const ASN1_TIME *from, const ASN1_TIME *until,
                             int64_t at_s, jb_error *err)
{
    struct tm start;
    struct tm end;
    if (!from || !until || !ASN1_TIME_to_tm(from, &start) || !ASN1_TIME_to_tm(until, &end))
        return jb_fail(err, JB_E_MALFORMED, "its dates cannot be read");
    return jb_period_check(arena, timegm(&start), timegm(&end), at_s, err);
}

typedef struct {
    X509_STORE *roots;
    STACK_OF(X509) * others;
    X509_STORE_CTX *search;
} validation;

static void validation_drop(validation *v)
{
    X509_STORE_CTX_free(v->search);
    sk_X509_free(v->others);
    X509_STORE_free(v->roots);
}

/* The store starts empty, so the system's roots count for nothing. */
static bool validation_start(validation *v, const jb_cert_pool *pool, const jb_cert *leaf)
{
    *v = (validation){ X509_STORE_new(), sk_X509_new_null(), X509_STORE_CTX_new() };
    if (!v->roots || !v->others || !v->search)
        return false;
    for (size_t i = 0; i < pool->count; i++) {
        jb_root root;
        const jb_cert *cert = &pool->items[i];
        if (jb_root_find(cert->der, &root) ? !X509_STORE_add_cert(v->roots, cert->x509)
                                           : !sk_X509_push(v->others, cert->x509))
            return false;
    }
    if (!X509_STORE_CTX_init(v->search, v->roots, leaf->x509, v->others))
        return false;
    /* The dates are checked apart, to say which one is missed. */
    X509_STORE_CTX_set_flags(v->search, X509_V_FLAG_NO_CHECK_TIME);
    return true;
}

static jb_status explain(jb_arena *arena, X509_STORE_CTX *search, jb_error *err)
{
    const X509 *cert = X509_STORE_CTX_get_current_cert(search);
    int code = X509_STORE_CTX_get_error(search);
    const char *name = cert ? common_name(arena, X509_get_subject_name(cert)) : "";
    if (cert && code == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY)
        return jb_fail(err, JB_E_DENIED,
                       "the chain ends at no pinned root: \"%s\" is issued by \"%s\", whose "
                       "certificate is missing",
                       name, common_name(arena, X509_get_issuer_name(cert)));
    if (code == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
        code == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT)
        return jb_fail(err, JB_E_DENIED, "the chain ends at \"%s\", which is no pinned root", name);
    return jb_fail(err, JB_E_DENIED, "the certificate \"%s\": %s", name,
                   X509_verify_cert_error_string(code));
}

jb_status jb_chain_verify(jb_arena *arena, const jb_cert_pool *pool, const jb_cert *leaf,
                          size_t length, int64_t at_s, jb_chain *out, jb_error *err)
{
    JB_AUTO(validation_drop) validation v = { 0 };
    if (!validation_start(&v, pool, leaf))
        return jb_fail(err, JB_E_MALFORMED, "OpenSSL cannot use the certificates");
    if (X509_verify_cert(v.search) != 1)
        return explain(arena, v.search, err);
    STACK_OF(X509) *path = X509_STORE_CTX_get0_chain(v.search);
    if (sk_X509_num(path) != (int)length)
        return jb_fail(err, JB_E_DENIED, "the chain from \"%s\" has %d certificates, not %zu",
                       jb_cert_name(arena, leaf), sk_X509_num(path), length);
    jb_chain chain = { 0 };
    for (size_t i = 0; i < length; i++) {
        X509 *link = sk_X509_value(path, (int)i);
        for (size_t j = 0; j < pool->count; j++)
            if (pool->items[j].x509 == link)
                chain.items[i] = pool->items[j];
        if (!chain.items[i].x509)
            return jb_fail(err, JB_E_DENIED, "the chain has a certificate that was not given");
        JB_TRY_IN(
            check_dates(arena, X509_get0_notBefore(link), X509_get0_notAfter(link), at_s, err), err,
            "the certificate \"%s\"", jb_cert_name(arena, &chain.items[i]));
    }
    if (!jb_root_find(chain.items[length - 1].der, &chain.root))
        return jb_fail(err, JB_E_DENIED, "the chain ends at no pinned root");
    *out = chain;
    return JB_OK;
}

jb_status jb_crl_new(jb_bytes list, X509_CRL **out, jb_error *err)
{
    const uint8_t *end = list.data;
    X509_CRL *crl = list.len ? d2i_X509_CRL(NULL, &end, (long)list.len) : NULL;
    if (!crl || end != list.data + list.len) {
        X509_CRL_free(crl);
        return jb_fail(err, JB_E_MALFORMED, "not a revocation list in DER");
    }
    *out = crl;
    return JB_OK;
}

static void crl_drop(X509_CRL **crl)
{
    X509_CRL_free(*crl);
}

jb_status jb_crl_check(jb_arena *arena, jb_bytes list, const jb_cert *issuer,
                       const jb_cert *subject, int64_t at_s, jb_error *err)
{
    JB_AUTO(crl_drop) X509_CRL *crl = NULL;
    JB_TRY(jb_crl_new(list, &crl, err));
    if (X509_NAME_cmp(X509_CRL_get_issuer(crl), X509_get_subject_name(issuer->x509)) != 0 ||
        X509_CRL_verify(crl, X509_get0_pubkey(issuer->x509)) != 1)
        return jb_fail(err, JB_E_DENIED, "its signature is not by \"%s\"",
                       jb_cert_name(arena, issuer));
    /* Such an extension makes a list partial, and then absence from it proves nothing. */
    if (X509_CRL_get_ext_by_critical(crl, 1, -1) >= 0)
        return jb_fail(err, JB_E_DENIED, "it has a critical extension");
    JB_TRY(check_dates(arena, X509_CRL_get0_lastUpdate(crl), X509_CRL_get0_nextUpdate(crl), at_s,
                       err));
    X509_REVOKED *entry = NULL;
    if (X509_CRL_get0_by_serial(crl, &entry, X509_get0_serialNumber(subject->x509)) != 0)
        return jb_fail(err, JB_E_DENIED, "the certificate \"%s\" is revoked",
                       jb_cert_name(arena, subject));
    return JB_OK;
}

jb_bytes jb_cert_extension(const jb_cert *cert, const char *oid)
{
    ASN1_OBJECT *object = OBJ_txt2obj(oid, 1);
    int place = object ? X509_get_ext_by_OBJ(cert->x509, object, -1) : -1;
    ASN1_OBJECT_free(object);
    if (place < 0)
        return (jb_bytes){ 0 };
    const ASN1_OCTET_STRING *content = X509_EXTENSION_get_data(X509_get_ext(cert->x509, place));
    return jb_bytes_of(ASN1_STRING_get0_data(content), (size_t)ASN1_STRING_length(content));
}

bool jb_der_take(jb_bytes *rest, int tag, jb_bytes *content)
{
    const uint8_t *start = rest->data;
    long len = 0;
    int found = 0;
    int class = 0;
    int form = tag == V_ASN1_SEQUENCE ? V_ASN1_CONSTRUCTED : 0;
    if (rest->len == 0 || ASN1_get_object(&start, &len, &found, &class, (long)rest->len) != form ||
        found != tag || class != V_ASN1_UNIVERSAL)
        return false;
    *content = jb_bytes_of(start, (size_t)len);
    *rest = jb_bytes_of(start + len, rest->len - (size_t)(start + len - rest->data));
    return true;
}

bool jb_der_take_uint16(jb_bytes *rest, uint16_t *out)
{
    jb_bytes digits;
    if (!jb_der_take(rest, V_ASN1_INTEGER, &digits) || digits.len == 0 || digits.len > 3 ||
        digits.data[0] & 0x80)
        return false;
    uint64_t value = jb_big_endian(digits);
    *out = (uint16_t)value;
    return value <= UINT16_MAX;
}
