/* Canonical forms and their addresses: classes C1 and C7. */
#include "codec/cbor.h"
#include "codec/encoding.h"
#include "conformance/vector.h"
#include "core/manifest.h"

static jb_bytes member_bytes(jb_vector *v, const char *key)
{
    return jb_vector_get(v, v->json, key, JB_JSON_TEXT)->text;
}

static jb_status is_canonical(jb_vector *v, const jb_json *value, jb_error *err)
{
    jb_bytes canonical = { 0 };
    JB_TRY(jb_jcs(v->arena, value, &canonical, err));
    return jb_vector_is_text(v, v->json, "canonical", jb_arena_text(v->arena, canonical), err);
}

jb_status jb_vector_jcs(jb_vector *v, jb_error *err)
{
    jb_json *value = NULL;
    jb_id id;
    JB_TRY(jb_json_parse(v->arena, member_bytes(v, "text"), &value, err));
    JB_TRY(is_canonical(v, value, err));
    JB_TRY(jb_id_of_json(v->arena, value, &id, err));
    return jb_vector_is_id(v, v->json, "id", id, err);
}

jb_status jb_vector_jcs_refused(jb_vector *v, jb_error *err)
{
    jb_json *value = NULL;
    jb_status status = jb_json_parse(v->arena, member_bytes(v, "text"), &value, err);
    return jb_vector_is_refused(v, status, err);
}

/* The decoder bounds the depth. */
static void write_cbor(jb_buffer *out, const jb_cbor *item) /* NOLINT(misc-no-recursion) */
{
    jb_cbor_head(out, item->type, item->value);
    if (item->type == JB_CBOR_BYTES || item->type == JB_CBOR_TEXT)
        jb_buffer_add(out, item->content);
    uint64_t children = item->type == JB_CBOR_ARRAY ? item->value
                        : item->type == JB_CBOR_MAP ? 2 * item->value
                                                    : 0;
    for (uint64_t i = 0; i < children; i++)
        write_cbor(out, &item->items[i]);
}

jb_status jb_vector_cbor(jb_vector *v, jb_error *err)
{
    jb_cbor item = { 0 };
    jb_buffer again = jb_buffer_in(v->arena);
    JB_TRY(jb_cbor_decode(v->arena, jb_vector_hex(v, v->json, "hex"), &item, err));
    write_cbor(&again, &item);
    return jb_vector_is_id(v, v->json, "id", jb_id_of(jb_buffer_bytes(&again)), err);
}

jb_status jb_vector_cbor_refused(jb_vector *v, jb_error *err)
{
    jb_cbor item = { 0 };
    jb_status status = jb_cbor_decode(v->arena, jb_vector_hex(v, v->json, "hex"), &item, err);
    return jb_vector_is_refused(v, status, err);
}

jb_status jb_vector_grants_form(jb_vector *v, jb_error *err)
{
    jb_grants grants;
    jb_json *canonical = NULL;
    jb_id id;
    JB_TRY(jb_vector_grants(v, "file", &grants, err));
    JB_TRY(is_canonical(v, jb_grants_json(v->arena, &grants), err));
    JB_TRY(
        jb_vector_is_text(v, v->json, "tier", jb_tier_names[jb_grants_tier(&grants, NULL)], err));

    JB_TRY(jb_json_parse(v->arena, member_bytes(v, "canonical"), &canonical, err));
    JB_TRY(jb_grants_read_canonical(v->arena, canonical, &grants, &id, err));
    JB_TRY(jb_vector_is_id(v, v->json, "grants_id", id, err));
    return jb_vector_is_text(v, v->json, "tier", jb_tier_names[jb_grants_tier(&grants, NULL)], err);
}

jb_status jb_vector_grants_refused(jb_vector *v, jb_error *err)
{
    jb_grants grants;
    return jb_vector_is_refused(v, jb_vector_grants(v, "file", &grants, err), err);
}

jb_status jb_vector_manifest(jb_vector *v, jb_error *err)
{
    jb_manifest manifest;
    JB_TRY(jb_manifest_read(v->arena, member_bytes(v, "file"), &manifest, err));
    JB_TRY(is_canonical(v, manifest.core, err));
    JB_TRY(jb_vector_is_id(v, v->json, "id", manifest.id, err));
    return jb_vector_is_json(v, v->json, "pinned", jb_json_bool(v->arena, manifest.pinned), err);
}

jb_status jb_vector_manifest_refused(jb_vector *v, jb_error *err)
{
    jb_manifest manifest;
    jb_status status = jb_manifest_read(v->arena, member_bytes(v, "file"), &manifest, err);
    return jb_vector_is_refused(v, status, err);
}
