#include "tee/claims.h"

#include "base/number.h"
#include "codec/encoding.h"
#include "codec/json_shape.h"

jb_status jb_claim(const jb_json *object, const char *key, jb_json_kind kind, const jb_json **out,
                   jb_error *err)
{
    const jb_json *value = jb_json_get(object, key);
    if (!value)
        return jb_fail(err, JB_E_MALFORMED, "\"%s\" is missing", key);
    JB_TRY(jb_json_expect(value, kind, err));
    *out = value;
    return JB_OK;
}

jb_status jb_claim_text(const jb_json *object, const char *key, const char **out, jb_error *err)
{
    const jb_json *value = NULL;
    JB_TRY(jb_claim(object, key, JB_JSON_TEXT, &value, err));
    return jb_json_read_text(value, out, err);
}

jb_status jb_claim_uint(const jb_json *object, const char *key, uint64_t *out, jb_error *err)
{
    const jb_json *value = NULL;
    JB_TRY(jb_claim(object, key, JB_JSON_INTEGER, &value, err));
    return jb_json_read_uint(value, JB_INTEGER_MAX, out, err);
}

jb_status jb_claim_hex(jb_arena *arena, const jb_json *object, const char *key, jb_bytes *out,
                       jb_error *err)
{
    const char *hex = NULL;
    JB_TRY(jb_claim_text(object, key, &hex, err));
    JB_TRY_IN(jb_hex_parse(arena, jb_str(hex), out, err), err, "%s", key);
    return JB_OK;
}

jb_status jb_claim_expect(const jb_json *object, const char *key, const char *wanted, jb_error *err)
{
    const char *text = NULL;
    JB_TRY(jb_claim_text(object, key, &text, err));
    if (strcmp(text, wanted) != 0)
        return jb_fail(err, JB_E_DENIED, "%s is \"%.100s\", not \"%s\"", key, text, wanted);
    return JB_OK;
}

bool jb_claim_is_text(const jb_json *value, const char *text)
{
    return value && value->kind == JB_JSON_TEXT && jb_bytes_are(value->text, text);
}
