/* The tools `verify` and `verify_eat`. Evidence that is not valid is a verdict, and no failure. */
#include "base/text.h"
#include "cli/history.h"
#include "cli/print.h"
#include "cli/trust.h"
#include "codec/encoding.h"
#include "codec/json_shape.h"
#include "core/eat.h"
#include "core/signed.h"
#include "host/appraise.h"
#include "mcp/tool.h"

static jb_status reject(jb_mcp_call *call, const jb_error *why)
{
    jb_arena *arena = call->arena;
    const char *reason = jb_text_printable_in(arena, why->text);
    jb_json_put(call->structured, "valid", jb_json_bool(arena, false));
    jb_json_put(call->structured, "reason", jb_json_text(arena, reason));
    jb_mcp_add_text(call, jb_arena_format(arena, "invalid: %s", reason));
    return JB_OK;
}

/* Only a whole id finds a run, so that a caller cannot read through other people's. */
static jb_status verify_logged(jb_arena *arena, jb_id id, const jb_expect *expect,
                               const jb_claims **out, jb_error *err)
{
    jb_bytes line = { 0 };
    jb_record record;
    JB_TRY(jb_history_find(arena, jb_id_format(id).text, &line, err));
    JB_TRY(jb_record_verify(arena, line, expect, &record, err));
    *out = record.claims;
    return JB_OK;
}

static jb_status verify_given(jb_arena *arena, const jb_json *bundle, const jb_expect *expect,
                              const jb_claims **out, jb_error *err)
{
    jb_id id;
    jb_bytes text = bundle->kind == JB_JSON_TEXT ? bundle->text : (jb_bytes){ 0 };
    if (jb_id_parse(text, &id))
        return verify_logged(arena, id, expect, out, err);
    /* It goes through the strict parser like any other. */
    if (bundle->kind != JB_JSON_TEXT)
        JB_TRY(jb_jcs(arena, bundle, &text, err));
    const jb_verified *verified = NULL;
    if (jb_verify(arena, text, expect, &verified, err) != JB_OK)
        return err->status != JB_E_NOT_FOUND
                   ? err->status
                   : jb_error_append(err, "the user can trust that host with `joulebox key trust`");
    *out = jb_verified_claims(verified);
    return JB_OK;
}

static jb_status read_hex(jb_arena *arena, const jb_json *value, jb_bytes *out, jb_error *err)
{
    if (!value)
        return JB_OK;
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    JB_TRY_IN(jb_hex_parse(arena, value->text, out, err), err, "%s", (const char *)value->key.data);
    return JB_OK;
}

static jb_status read_anchors(jb_arena *arena, const jb_json *list, jb_keys *out, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(value, list) {
        jb_public_key key;
        if (out->count == JB_TRUSTED_KEYS_MAX)
            return jb_json_refuse(list, err, "may have at most %d keys", JB_TRUSTED_KEYS_MAX);
        JB_TRY_IN(jb_json_expect(value, JB_JSON_TEXT, err), err, "anchors");
        JB_TRY_IN(jb_public_key_parse(value->text, &key, err), err, "anchors");
        jb_keys_add(arena, out, &key);
    }
    return jb_arena_check(arena, err);
}

static jb_status verify(jb_mcp_call *call, jb_error *err)
{
    enum { BUNDLE, CHALLENGE, MEASUREMENT, MIN_TCB, SOFTWARE, ANCHORS, MEMBERS };
    static const char *const names[] = { "bundle",  "challenge",          "measurement",
                                         "min_tcb", "allow_software_tee", "anchors" };
    jb_arena *arena = call->arena;
    const jb_json *found[MEMBERS];
    uint8_t challenge[JB_CHALLENGE_BYTES];
    jb_tee_expect tee = { .appraise = jb_tee_appraise };
    jb_keys anchors = { 0 };
    jb_trust trust;
    JB_TRY(jb_json_members(call->arguments, names, MEMBERS, 1, found, err));
    if (found[CHALLENGE])
        JB_TRY(jb_mcp_read_hex32(found[CHALLENGE], challenge, err));
    JB_TRY(read_hex(arena, found[MEASUREMENT], &tee.policy.measurement, err));
    JB_TRY(read_hex(arena, found[MIN_TCB], &tee.policy.min_tcb, err));
    if (found[SOFTWARE])
        JB_TRY(jb_json_expect(found[SOFTWARE], JB_JSON_BOOL, err));
    tee.allow_software = found[SOFTWARE] && found[SOFTWARE]->boolean;
    if (found[ANCHORS])
        JB_TRY(read_anchors(arena, found[ANCHORS], &anchors, err));
    JB_TRY(jb_trust_load(arena, &trust, err));
    jb_expect expect = { .keys = trust.keys.items,
                         .key_count = trust.keys.count,
                         .challenge = found[CHALLENGE] ? challenge : NULL,
                         .tee = tee,
                         .anchors = anchors.items,
                         .anchor_count = anchors.count };
    const jb_claims *claims = NULL;
    if (verify_given(arena, found[BUNDLE], &expect, &claims, err) != JB_OK || !claims)
        return reject(call, err);
    call->structured = jb_claims_json(arena, claims);
    jb_json_put(call->structured, "valid", jb_json_bool(arena, true));
    jb_mcp_add_text(call, jb_arena_format(arena, "valid: %s at %s, signed by %s%s",
                                          jb_outcome_text(arena, &claims->attestation.outcome),
                                          jb_tier_names[claims->attestation.tier],
                                          jb_trust_signer_text(arena, &trust, claims),
                                          found[CHALLENGE] ? ", for your challenge" : ""));
    jb_strings caveats = jb_claims_caveats(arena, claims);
    for (size_t i = 0; i < caveats.count; i++)
        jb_mcp_add_text(call, jb_text_printable_in(arena, caveats.items[i]));
    return JB_OK;
}

static jb_status open_token(jb_arena *arena, const jb_json *value, const jb_keys *keys,
                            const jb_public_key **signer, jb_eat_claims *out, jb_error *err)
{
    jb_bytes token = { 0 };
    jb_bytes payload = { 0 };
    JB_TRY(jb_mcp_read_base64(arena, value, &token, err));
    for (size_t i = 0; i < keys->count; i++) {
        *signer = &keys->items[i];
        jb_status status = jb_envelope_open(arena, token, *signer, &payload, err);
        if (status != JB_E_DENIED)
            return status == JB_OK ? jb_eat_read(arena, payload, *signer, out, err) : status;
    }
    return jb_fail(err, JB_E_DENIED,
                   "it has no good signature by this host's key or a trusted one (§7.8)");
}

static void put_token(jb_arena *arena, jb_json *verdict, const jb_eat_claims *eat,
                      const jb_public_key *signer)
{
    jb_json_put(verdict, "attestation_id", jb_id_json(arena, eat->attestation_id));
    jb_json_put(verdict, "host_id", jb_host_id_json(arena, signer));
    jb_json_put(verdict, "image_id", jb_id_json(arena, eat->image_id));
    jb_json_put(verdict, "issued_at_s", jb_json_uint(arena, eat->issued_at_s));
    jb_json_put(verdict, "nonce_hex",
                jb_json_hex(arena, jb_bytes_of(eat->nonce.bytes, sizeof eat->nonce.bytes)));
    jb_json_put(verdict, "receipt_id", jb_id_json(arena, eat->receipt_id));
    jb_json_put(verdict, "tier", jb_json_text(arena, jb_tier_names[eat->tier]));
}

/* §7.8: the attestation that the token refers to is resolved, where this host's log has it. That is
 * how a token of a run that was ended for tamper is refused. */
static jb_status resolve(jb_mcp_call *call, const jb_eat_claims *eat, const jb_keys *keys,
                         bool *resolved, jb_error *err)
{
    jb_bytes line = { 0 };
    jb_record record;
    jb_expect expect = { .keys = keys->items,
                         .key_count = keys->count,
                         .history = eat->tier >= JB_S6 };
    jb_status status =
        jb_history_find(call->arena, jb_id_format(eat->attestation_id).text, &line, err);
    *resolved = status == JB_OK;
    if (status == JB_E_NOT_FOUND)
        return JB_OK;
    JB_TRY(status);
    JB_TRY_IN(jb_record_verify(call->arena, line, &expect, &record, err), err, "its run");
    if (record.claims->attestation.outcome.breach == JB_BREACH_TAMPER)
        return jb_fail(err, JB_E_DENIED, "its run was ended for tamper (§7.5)");
    return JB_OK;
}

static jb_status verify_eat(jb_mcp_call *call, jb_error *err)
{
    static const char *const names[] = { "eat", "expected_nonce_hex" };
    jb_arena *arena = call->arena;
    const jb_json *found[JB_COUNT(names)];
    jb_id expected = { 0 };
    jb_trust trust;
    JB_TRY(jb_json_members(call->arguments, names, JB_COUNT(names), 1, found, err));
    if (found[1])
        JB_TRY(jb_mcp_read_hex32(found[1], expected.bytes, err));
    JB_TRY(jb_trust_load(arena, &trust, err));
    jb_eat_claims eat = { 0 };
    const jb_public_key *signer = NULL;
    bool resolved = false;
    bool opened = open_token(arena, found[0], &trust.keys, &signer, &eat, err) == JB_OK;
    jb_json_put(call->structured, "nonce_checked", jb_json_bool(arena, opened && found[1]));
    if (!opened || resolve(call, &eat, &trust.keys, &resolved, err) != JB_OK)
        return reject(call, err);
    if (found[1] && !jb_id_equal(expected, eat.nonce)) {
        jb_error_set(err, JB_E_DENIED,
                     "its nonce is not the expected one, so it is for another run (§7.8)");
        return reject(call, err);
    }
    put_token(arena, call->structured, &eat, signer);
    jb_json_put(call->structured, "resolved", jb_json_bool(arena, resolved));
    jb_json_put(call->structured, "valid", jb_json_bool(arena, true));
    jb_mcp_add_text(
        call, jb_arena_format(arena, "valid: a run at %s, attestation %s. %s%s",
                              jb_tier_names[eat.tier], jb_id_format(eat.attestation_id).text,
                              found[1] ? "Its nonce is the expected one."
                                       : "Its nonce was not checked, so it may be for any run.",
                              resolved ? ""
                                       : " This host's log lacks that run, so it may have been "
                                         "ended for tamper: only its bundle tells."));
    if (eat.tier >= JB_S6)
        jb_mcp_add_text(call, "A token has no hardware report, so its tier is the host's word: "
                              "`verify` checks the report in the bundle.");
    return JB_OK;
}

static const char *describe_verify(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    (void)arena, (void)allowance;
    return "Checks the evidence of a run offline, against this host's key and those that the user "
           "trusts, and reports what it attests.";
}

static const char *describe_verify_eat(jb_arena *arena, const jb_mcp_allowance *allowance)
{
    (void)arena, (void)allowance;
    return "Checks an Entity Attestation Token (RFC 9711), the `eat` of a bundle, by itself. "
           "Without "
           "expected_nonce_hex, a valid token may be for any run.";
}

// clang-format off
const jb_mcp_tool jb_mcp_tool_verify = {
    .name = "verify",
    .title = "Verify the evidence of a run",
    .input_schema = JB_JSON_SOURCE({
        "type": "object",
        "properties": {
            "bundle": {"anyOf": [{"type": "object"}, {"type": "string"}],
                       "description": "A run's bundle, or that as JSON text, or the whole attestation id (b3:...) of a run on this host."},
            "challenge": {"type": "string", "pattern": "^[0-9a-fA-F]{64}$", "description": "The one that the run must have been given."},
            "measurement": {"type": "string", "description": "In hex: that of the guest that you trust. Needed from S6 up."},
            "min_tcb": {"type": "string", "description": "In hex: the least TCB that you accept."},
            "allow_software_tee": {"type": "boolean", "description": "Accept a report that no hardware made. Only for tests."},
            "anchors": {"type": "array", "items": {"type": "string"}, "description": "At S7: the did:keys of the anchors that you trust."}},
        "required": ["bundle"],
        "additionalProperties": false
    }),
    .output_schema = JB_JSON_SOURCE({
        "type": "object",
        "properties": {
            "valid": {"type": "boolean"},
            "reason": {"type": "string", "description": "Why it is not valid."},
            "error": {"type": "string", "description": "Why it could not be checked."},
            "attestation_id": {"type": "string"},
            "host_id": {"type": "string"},
            "unit_id": {"type": "string"},
            "grants_id": {"type": "string"},
            "argv": {"type": "array"},
            "tier": {"type": "string"},
            "outcome": {"type": "object"},
            "tee": {"type": "object"},
            "locality": {"type": "object", "description": "The host's claim. No verdict confirms it."},
            "energy": {"type": "array", "items": {"type": "object"}}},
        "anyOf": [{"required": ["valid"]}, {"required": ["error"]}]
    }),
    .read_only = true,
    .describe = describe_verify,
    .call = verify,
};

const jb_mcp_tool jb_mcp_tool_verify_eat = {
    .name = "verify_eat",
    .title = "Verify an attestation token",
    .input_schema = JB_JSON_SOURCE({
        "type": "object",
        "properties": {
            "eat": {"type": "string", "description": "The token, in base64url."},
            "expected_nonce_hex": {"type": "string", "pattern": "^[0-9a-fA-F]{64}$",
                                   "description": "BLAKE3 of the run's unit_id and then its receipt_id, as text. It is not the challenge."}},
        "required": ["eat"],
        "additionalProperties": false
    }),
    .output_schema = JB_JSON_SOURCE({
        "type": "object",
        "properties": {
            "valid": {"type": "boolean"},
            "nonce_checked": {"type": "boolean"},
            "reason": {"type": "string", "description": "Why it is not valid."},
            "error": {"type": "string", "description": "Why it could not be checked."},
            "resolved": {"type": "boolean", "description": "This host's log has the attestation, and that is valid too."},
            "attestation_id": {"type": "string"},
            "receipt_id": {"type": "string"},
            "image_id": {"type": "string"},
            "host_id": {"type": "string"},
            "nonce_hex": {"type": "string"},
            "issued_at_s": {"type": "integer"},
            "tier": {"type": "string"}},
        "anyOf": [{"required": ["valid", "nonce_checked"]}, {"required": ["error"]}]
    }),
    .read_only = true,
    .describe = describe_verify_eat,
    .call = verify_eat,
};
// clang-format on
