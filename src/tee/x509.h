/* Certificates, chains to a pinned root, and revocation lists. OpenSSL validates the paths. */
#pragma once

#include <openssl/x509.h>

#include "core/tee.h"
#include "tee/roots.h"

enum { JB_CERT_POOL_MAX = 32 };

typedef struct {
    X509 *x509;
    jb_bytes der;
} jb_cert;

/* Certificates of which nothing is known yet. It owns them; a zeroed pool is empty. */
typedef struct {
    jb_cert items[JB_CERT_POOL_MAX];
    size_t count;
} jb_cert_pool;

void jb_cert_pool_drop(jb_cert_pool *pool);

/* Adds one certificate in DER, or all those in PEM text, unless the pool has them. */
JB_MUST_USE jb_status jb_cert_pool_add(jb_arena *arena, jb_cert_pool *pool, jb_bytes file,
                                       jb_error *err);

/* A valid path, leaf first. It borrows from its pool. */
typedef struct {
    jb_cert items[3];
    jb_root root;
} jb_chain;

/* Finds a path of exactly `length` certificates from `leaf` to a pinned root in the pool, all in
 * date at `at_s`. The caller checks that it is the right vendor's root. */
JB_MUST_USE jb_status jb_chain_verify(jb_arena *arena, const jb_cert_pool *pool,
                                      const jb_cert *leaf, size_t length, int64_t at_s,
                                      jb_chain *out, jb_error *err);

/* From DER. The caller frees it. */
JB_MUST_USE jb_status jb_crl_new(jb_bytes list, X509_CRL **out, jb_error *err);

/* Refuses unless `list` is a current revocation list by `issuer`, without `subject` on it. */
JB_MUST_USE jb_status jb_crl_check(jb_arena *arena, jb_bytes list, const jb_cert *issuer,
                                   const jb_cert *subject, int64_t at_s, jb_error *err);

/* The subject's common name, or "". */
const char *jb_cert_name(jb_arena *arena, const jb_cert *cert);

/* The content of the extension with this dotted OID. Empty if there is none. */
jb_bytes jb_cert_extension(const jb_cert *cert, const char *oid);

/* Moves `rest` past one DER value with that universal tag, and gives its content. */
JB_MUST_USE bool jb_der_take(jb_bytes *rest, int tag, jb_bytes *content);
JB_MUST_USE bool jb_der_take_uint16(jb_bytes *rest, uint16_t *out);

/* Refuses a time outside the period, with the date that it misses. */
JB_MUST_USE jb_status jb_period_check(jb_arena *arena, int64_t from_s, int64_t until_s,
                                      int64_t at_s, jb_error *err);
