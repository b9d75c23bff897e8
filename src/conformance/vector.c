#include "conformance/vector.h"

#include <sodium.h>

#include "base/append.h"
#include "codec/encoding.h"
#include "codec/json_shape.h"

static void lack(jb_vector *v, const char *key)
{
    v->lacks = v->lacks ? v->lacks : key;
}

const jb_json *jb_vector_get(jb_vector *v, const jb_json *from, const char *key, jb_json_kind kind)
{
    static const jb_json no_text = { .kind = JB_JSON_TEXT, .text = { (const uint8_t *)"", 0 } };
    static const jb_json nothing = { .kind = JB_JSON_NULL, .first = NULL, .last = NULL };
    const jb_json *found = jb_json_get(from, key);
    if (found && found->kind == kind && (kind != JB_JSON_ARRAY || found->first))
        return found;
    lack(v, key);
    return kind == JB_JSON_TEXT ? &no_text : &nothing;
}

const char *jb_vector_text(jb_vector *v, const jb_json *from, const char *key)
{
    return (const char *)jb_vector_get(v, from, key, JB_JSON_TEXT)->text.data;
}

uint64_t jb_vector_uint(jb_vector *v, const jb_json *from, const char *key)
{
    int64_t value = jb_vector_get(v, from, key, JB_JSON_INTEGER)->integer;
    if (value < 0)
        lack(v, key);
    return value < 0 ? 0 : (uint64_t)value;
}

jb_id jb_vector_id(jb_vector *v, const jb_json *from, const char *key)
{
    jb_id id = { 0 };
    if (!jb_id_parse(jb_str(jb_vector_text(v, from, key)), &id))
        lack(v, key);
    return id;
}

jb_bytes jb_vector_hex(jb_vector *v, const jb_json *from, const char *key)
{
    jb_bytes text = jb_str(jb_vector_text(v, from, key));
    jb_bytes bytes = jb_str("");
    jb_error err;
    if (text.len && jb_hex_parse(v->arena, text, &bytes, &err) != JB_OK)
        lack(v, key);
    return bytes;
}

jb_status jb_vector_grants(jb_vector *v, const char *key, jb_grants *out, jb_error *err)
{
    jb_bytes text = { 0 };
    jb_json *file = NULL;
    *out = (jb_grants){ 0 };
    JB_TRY(jb_jcs(v->arena, jb_vector_get(v, v->json, key, JB_JSON_OBJECT), &text, err));
    JB_TRY(jb_json_parse_written(v->arena, text, &file, err));
    JB_TRY(jb_grants_read_file(v->arena, file, out, err));
    return jb_grants_settle(out, err);
}

jb_status jb_vector_expect(jb_vector *v, jb_expect *out, jb_error *err)
{
    const jb_json *one = jb_json_get(v->file, "host_id");
    if (!one && !jb_json_get(v->file, "host_ids")) {
        const jb_signer *signer = NULL;
        JB_TRY(jb_vector_signer(v, &signer, err));
        *out = (jb_expect){ .keys = &signer->key, .key_count = 1 };
        return JB_OK;
    }
    jb_public_key *keys = NULL;
    size_t count = 0;
    const jb_json *first = one ? one : jb_vector_get(v, v->file, "host_ids", JB_JSON_ARRAY)->first;
    for (const jb_json *each = first; each; each = one ? NULL : each->next) {
        const char *text = NULL;
        jb_public_key key;
        JB_TRY(jb_json_read_text(each, &text, err));
        JB_TRY_IN(jb_public_key_parse(jb_str(text), &key, err), err, "host_id");
        JB_APPEND(v->arena, keys, count, key);
        JB_TRY(jb_arena_check(v->arena, err));
    }
    *out = (jb_expect){ .keys = keys, .key_count = count };
    return JB_OK;
}

/* Its seed is public, so nothing here is wiped. */
typedef struct {
    jb_signer signer;
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
} test_key;

static jb_status sign(const jb_signer *signer, jb_bytes message,
                      uint8_t signature[JB_SIGNATURE_BYTES], jb_error *err)
{
    const test_key *key = (const test_key *)signer;
    if (crypto_sign_detached(signature, NULL, message.data, message.len, key->secret) != 0)
        return jb_fail(err, JB_E_SYSTEM, "cannot sign");
    return JB_OK;
}

jb_status jb_vector_signer(jb_vector *v, const jb_signer **out, jb_error *err)
{
    jb_bytes seed = jb_vector_hex(v, v->file, "test_seed_hex");
    test_key *key = jb_arena_raw(v->arena, sizeof *key);
    JB_TRY(jb_arena_check(v->arena, err));
    if (seed.len != crypto_sign_SEEDBYTES ||
        crypto_sign_seed_keypair(key->signer.key.bytes, key->secret, seed.data) != 0)
        return jb_fail(err, JB_E_MALFORMED, "test_seed_hex is no Ed25519 seed");
    key->signer.sign = sign;
    *out = &key->signer;
    return JB_OK;
}

/* The part of a long value in which it first differs. */
static const char *excerpt(jb_arena *arena, jb_bytes text, size_t same)
{
    enum { LEAD_BYTES = 60, SHOWN_BYTES = 200 };
    size_t from = same > LEAD_BYTES ? same - LEAD_BYTES : 0;
    size_t len = text.len - from > SHOWN_BYTES ? SHOWN_BYTES : text.len - from;
    return jb_arena_format(arena, "%s%.*s%s", from ? "..." : "", (int)len, text.data + from,
                           from + len < text.len ? "..." : "");
}

jb_status jb_vector_is_json(jb_vector *v, const jb_json *from, const char *key, const jb_json *got,
                            jb_error *err)
{
    const jb_json *want = jb_json_get(from, key);
    jb_bytes ours = { 0 };
    jb_bytes theirs = jb_str("nothing");
    JB_TRY(jb_jcs(v->arena, got, &ours, err));
    if (want)
        JB_TRY(jb_jcs(v->arena, want, &theirs, err));
    if (jb_bytes_equal(ours, theirs))
        return JB_OK;
    size_t same = 0;
    while (same < ours.len && same < theirs.len && ours.data[same] == theirs.data[same])
        same++;
    return jb_fail(err, JB_E_DENIED, "%s: the vector has %s, and this build gives %s", key,
                   excerpt(v->arena, theirs, same), excerpt(v->arena, ours, same));
}

jb_status jb_vector_is_text(jb_vector *v, const jb_json *from, const char *key, const char *got,
                            jb_error *err)
{
    return jb_vector_is_json(v, from, key, jb_json_text(v->arena, got), err);
}

jb_status jb_vector_is_number(jb_vector *v, const jb_json *from, const char *key, uint64_t got,
                              jb_error *err)
{
    return jb_vector_is_json(v, from, key, jb_json_uint(v->arena, got), err);
}

jb_status jb_vector_is_id(jb_vector *v, const jb_json *from, const char *key, jb_id got,
                          jb_error *err)
{
    return jb_vector_is_json(v, from, key, jb_id_json(v->arena, got), err);
}

static jb_status names_reason(const jb_json *reason, jb_status status, jb_error *err)
{
    if (status == JB_OK)
        return jb_fail(err, JB_E_DENIED, "it was accepted, and must be refused");
    if (reason->kind != JB_JSON_TEXT || reason->text.len == 0)
        return jb_fail(err, JB_E_MALFORMED, "a reason must be some text");
    const char *words = (const char *)reason->text.data;
    if (strstr(err->text, words))
        return JB_OK;
    jb_error_prefix(err, "it was refused, but not for \"%.200s\"", words);
    return JB_E_DENIED;
}

jb_status jb_vector_is_refused_for(jb_vector *v, const jb_json *from, const char *key,
                                   jb_status status, jb_error *err)
{
    return names_reason(jb_vector_get(v, from, key, JB_JSON_TEXT), status, err);
}

jb_status jb_vector_is_refused(jb_vector *v, jb_status status, jb_error *err)
{
    if (!jb_json_get(v->json, "reasons"))
        return jb_vector_is_refused_for(v, v->json, "reason", status, err);
    JB_JSON_EACH(reason, jb_vector_get(v, v->json, "reasons", JB_JSON_ARRAY))
        JB_TRY(names_reason(reason, status, err));
    return JB_OK;
}
