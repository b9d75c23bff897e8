/* Receipts, attestations and what binds them: classes C3 and C4. */
#include "codec/encoding.h"
#include "conformance/vector.h"
#include "core/signed.h"

static jb_status open_receipt(jb_vector *v, const jb_public_key *key, jb_receipt *out,
                              jb_error *err)
{
    jb_host_id steward = jb_host_id_of(key);
    jb_bytes envelope = { 0 };
    jb_bytes payload = { 0 };
    JB_TRY(jb_base64url_decode(v->arena, jb_str(jb_vector_text(v, v->json, "envelope")), &envelope,
                               err));
    JB_TRY(jb_envelope_open(v->arena, envelope, key, &payload, err));
    return jb_receipt_decode(v->arena, payload, &steward, out, err);
}

static jb_status has_energy(jb_vector *v, const jb_receipt *receipt, jb_error *err)
{
    jb_energy sum;
    JB_TRY(jb_receipt_total(receipt, &sum, err));
    jb_json *total = jb_json_object(v->arena);
    jb_json_put(total, "estimated_uj", jb_json_uint(v->arena, sum.estimated_uj));
    if (sum.measured)
        jb_json_put(total, "measured_uj", jb_json_uint(v->arena, sum.measured_uj));
    jb_json *devices = jb_json_array(v->arena);
    for (size_t i = 0; i < receipt->device_count; i++)
        jb_json_append(devices, jb_device_energy_json(v->arena, &receipt->devices[i]));
    JB_TRY(jb_vector_is_json(v, v->json, "devices", devices, err));
    return jb_vector_is_json(v, v->json, "total", total, err);
}

jb_status jb_vector_receipt(jb_vector *v, jb_error *err)
{
    jb_expect expect;
    jb_receipt receipt;
    JB_TRY(jb_vector_expect(v, &expect, err));
    JB_TRY(open_receipt(v, expect.keys, &receipt, err));
    JB_TRY(has_energy(v, &receipt, err));

    const jb_signer *signer = NULL;
    jb_host_id steward = jb_host_id_of(expect.keys);
    jb_bytes payload = { 0 };
    jb_bytes envelope = { 0 };
    JB_TRY(jb_vector_signer(v, &signer, err));
    JB_TRY(jb_receipt_encode(v->arena, &receipt, &steward, &payload, err));
    JB_TRY(jb_vector_is_id(v, v->json, "receipt_id", jb_id_of(payload), err));
    JB_TRY(jb_envelope_seal(v->arena, payload, signer, &envelope, err));
    return jb_vector_is_text(v, v->json, "envelope", jb_base64url(v->arena, envelope), err);
}

jb_status jb_vector_receipt_refused(jb_vector *v, jb_error *err)
{
    jb_expect expect;
    jb_receipt receipt;
    JB_TRY(jb_vector_expect(v, &expect, err));
    return jb_vector_is_refused(v, open_receipt(v, expect.keys, &receipt, err), err);
}

static jb_status verify_bundle(jb_vector *v, const jb_expect *expect, const jb_verified **out,
                               jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(jb_jcs(v->arena, jb_vector_get(v, v->json, "bundle", JB_JSON_OBJECT), &text, err));
    return jb_verify(v->arena, text, expect, out, err);
}

/* It verifies, and its claims seal to the same bytes. */
jb_status jb_vector_bundle(jb_vector *v, jb_error *err)
{
    jb_expect expect;
    const jb_verified *verified = NULL;
    JB_TRY(jb_vector_expect(v, &expect, err));
    JB_TRY(verify_bundle(v, &expect, &verified, err));
    const jb_claims *claims = jb_verified_claims(verified);
    JB_TRY(jb_vector_is_id(v, v->json, "attestation_id", claims->attestation_id, err));

    const jb_signer *signer = NULL;
    const jb_json *unit = jb_json_get(jb_json_get(v->json, "bundle"), "unit");
    jb_bytes sealed = { 0 };
    jb_id id;
    JB_TRY(jb_vector_signer(v, &signer, err));
    JB_TRY(jb_bundle_seal(v->arena, unit, claims->attestation, claims->receipt, signer, &sealed,
                          &id, err));
    JB_TRY(jb_vector_is_id(v, v->json, "attestation_id", id, err));
    return jb_vector_is_json(v, v->json, "bundle", jb_json_raw(v->arena, sealed), err);
}

jb_status jb_vector_bundle_refused(jb_vector *v, jb_error *err)
{
    jb_expect expect;
    const jb_verified *verified = NULL;
    JB_TRY(jb_vector_expect(v, &expect, err));
    return jb_vector_is_refused(v, verify_bundle(v, &expect, &verified, err), err);
}

jb_status jb_vector_report_data(jb_vector *v, jb_error *err)
{
    jb_outcome outcome;
    jb_bytes challenge = { 0 };
    uint8_t data[JB_REPORT_DATA_BYTES];
    if (jb_json_get(v->json, "challenge_hex")) {
        challenge = jb_vector_hex(v, v->json, "challenge_hex");
        if (challenge.len != JB_CHALLENGE_BYTES)
            return jb_fail(err, JB_E_MALFORMED, "challenge_hex must be 32 bytes");
    }
    JB_TRY(jb_outcome_read(jb_vector_get(v, v->json, "outcome", JB_JSON_OBJECT), &outcome, err));
    JB_TRY(jb_report_data(v->arena, jb_vector_text(v, v->json, "unit_id"),
                          jb_vector_text(v, v->json, "receipt_id"), &outcome, challenge.data, data,
                          err));
    return jb_vector_is_text(v, v->json, "report_data_hex",
                             jb_hex(v->arena, jb_bytes_of(data, sizeof data)), err);
}

jb_status jb_vector_profile_id(jb_vector *v, jb_error *err)
{
    const jb_json *egress = jb_json_get(v->json, "egress");
    jb_id id;
    if (!egress)
        return jb_fail(err, JB_E_MALFORMED, "it has no egress");
    JB_TRY(jb_profile_id(v->arena, jb_vector_text(v, v->json, "runtime"),
                         jb_vector_get(v, v->json, "profile", JB_JSON_OBJECT), egress, &id, err));
    return jb_vector_is_id(v, v->json, "profile_id", id, err);
}
