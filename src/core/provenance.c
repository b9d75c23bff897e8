#include "core/provenance.h"

#include <inttypes.h>
#include <sodium.h>

#include "codec/encoding.h"
#include "codec/json_shape.h"
#include "codec/rfc3339.h"

#define PAYLOAD_TYPE "application/vnd.in-toto+json"

/* A folder's id is no plain BLAKE3 digest, so it goes under a name of its own. */
#define TREE_DIGEST "jouleboxTree1"

/* DSSE allows either alphabet. */
static jb_status read_base64(jb_arena *arena, const jb_json *value, const char *what, jb_bytes *out,
                             jb_error *err)
{
    static const int variants[] = { sodium_base64_VARIANT_ORIGINAL, sodium_base64_VARIANT_URLSAFE };
    jb_bytes text = value && value->kind == JB_JSON_TEXT ? value->text : (jb_bytes){ 0 };
    uint8_t *bytes = jb_arena_raw(arena, text.len + 1);
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0, len = 0; text.len && i < JB_COUNT(variants); i++) {
        if (sodium_base642bin(bytes, text.len, (const char *)text.data, text.len, NULL, &len, NULL,
                              variants[i]) == 0) {
            *out = jb_bytes_of(bytes, len);
            return JB_OK;
        }
    }
    return jb_fail(err, JB_E_MALFORMED, "%s is missing, or is not base64", what);
}

static jb_json *time_json(jb_arena *arena, uint64_t time_us)
{
    const char *whole = jb_rfc3339(arena, (int64_t)(time_us / 1000000));
    return jb_json_text(arena, jb_arena_format(arena, "%.*s.%06" PRIu64 "Z",
                                               (int)strcspn(whole, "Z"), whole, time_us % 1000000));
}

/* Adds a resource descriptor, and returns its digests. */
static jb_json *describe(jb_arena *arena, jb_json *list, const char *name, const char *algorithm,
                         jb_id id)
{
    jb_json *resource = jb_json_append(list, jb_json_object(arena));
    jb_json_put(resource, "name", jb_json_text(arena, name));
    jb_json *digests = jb_json_put(resource, "digest", jb_json_object(arena));
    jb_json_put(digests, algorithm, jb_json_hex(arena, jb_bytes_of(id.bytes, sizeof id.bytes)));
    return digests;
}

static jb_json *definition_json(jb_arena *arena, const jb_build *build)
{
    jb_json *json = jb_json_object(arena);
    jb_json_put(json, "buildType", jb_json_text(arena, "urn:joulebox:build:1"));
    jb_json *parameters = jb_json_put(json, "externalParameters", jb_json_object(arena));
    jb_json_put(parameters, "intent", jb_json_text(arena, build->intent));
    jb_json *steps = jb_json_put(parameters, "steps", jb_json_array(arena));
    jb_json *needs = jb_json_put(json, "resolvedDependencies", jb_json_array(arena));
    describe(arena, needs, "/workspace", TREE_DIGEST, build->steps[0].workspace_id);
    for (size_t i = 0; i < build->count; i++) {
        const jb_unit_facts *unit = &build->steps[i].claims->unit;
        const jb_json *written = jb_json_get(build->steps[i].bundle, "unit");
        const jb_json *entrypoint = jb_json_get(written, "entrypoint");
        jb_json *step = jb_json_append(steps, jb_json_object(arena));
        jb_json_put(step, "argv", jb_json_alias(arena, unit->argv));
        jb_json_put(step, "env", jb_json_alias(arena, jb_json_get(entrypoint, "env")));
        jb_json_put(step, "grantsId", jb_id_json(arena, unit->grants_id));
        if (jb_json_get(entrypoint, "passed"))
            jb_json_put(step, "passed", jb_json_alias(arena, jb_json_get(entrypoint, "passed")));
        describe(arena, needs, jb_arena_format(arena, "program of step %zu", i + 1), "blake3",
                 unit->image_id);
        const jb_json *environment = jb_json_get(written, "environment");
        jb_id id;
        jb_error ignored; /* the unit was read before */
        if (environment && jb_id_read(environment, &id, &ignored) == JB_OK)
            describe(arena, needs, jb_arena_format(arena, "environment of step %zu", i + 1),
                     "blake3", id);
    }
    return json;
}

static jb_json *details_json(jb_arena *arena, const jb_build *build, jb_bytes receipt)
{
    const jb_attestation *first = &build->steps[0].claims->attestation;
    const jb_attestation *last = &build->steps[build->count - 1].claims->attestation;
    jb_json *json = jb_json_object(arena);
    jb_json_put(jb_json_put(json, "builder", jb_json_object(arena)), "id",
                jb_json_text(arena, first->host_id));
    jb_json *metadata = jb_json_put(json, "metadata", jb_json_object(arena));
    jb_json_put(metadata, "invocationId", jb_id_json(arena, build->link.receipt_id));
    jb_json_put(metadata, "startedOn", time_json(arena, first->started_at_us));
    jb_json_put(metadata, "finishedOn", time_json(arena, last->finished_at_us));
    jb_json *byproducts = jb_json_put(json, "byproducts", jb_json_array(arena));
    jb_json *carried = jb_json_append(byproducts, jb_json_object(arena));
    jb_json_put(carried, "name", jb_json_text(arena, JB_BUILD_PROFILE));
    jb_json_put(carried, "mediaType", jb_json_text(arena, "application/json"));
    jb_json_put(carried, "content", jb_json_text(arena, jb_base64(arena, receipt)));
    return json;
}

static jb_status write_statement(jb_arena *arena, const jb_build *build, jb_bytes *out,
                                 jb_error *err)
{
    jb_bytes receipt = { 0 };
    if (!jb_build_completed(build))
        return jb_fail(err, JB_E_DENIED, "only a build that completed has provenance");
    JB_TRY(jb_jcs(arena, build->receipt, &receipt, err));
    jb_json *json = jb_json_object(arena);
    jb_json_put(json, "_type", jb_json_text(arena, "https://in-toto.io/Statement/v1"));
    jb_json *subjects = jb_json_put(json, "subject", jb_json_array(arena));
    for (size_t i = 0; i < build->output_count; i++) {
        const jb_build_output *output = &build->outputs[i];
        jb_json_put(describe(arena, subjects, output->path, "blake3", output->id), "sha256",
                    jb_json_hex(arena, jb_bytes_of(output->sha256, sizeof output->sha256)));
    }
    describe(arena, subjects, "/workspace", TREE_DIGEST, build->after_id);
    jb_json_put(json, "predicateType", jb_json_text(arena, "https://slsa.dev/provenance/v1"));
    jb_json *predicate = jb_json_put(json, "predicate", jb_json_object(arena));
    jb_json_put(predicate, "buildDefinition", definition_json(arena, build));
    jb_json_put(predicate, "runDetails", details_json(arena, build, receipt));
    return jb_jcs(arena, json, out, err);
}

/* No other message that the key signs starts like this one. */
static jb_status to_be_signed(jb_arena *arena, jb_bytes payload, jb_bytes *out, jb_error *err)
{
    jb_buffer message = jb_buffer_in(arena);
    jb_buffer_add_text(&message, jb_arena_format(arena, "DSSEv1 %zu " PAYLOAD_TYPE " %zu ",
                                                 strlen(PAYLOAD_TYPE), payload.len));
    jb_buffer_add(&message, payload);
    return jb_buffer_finish(&message, out, err);
}

jb_status jb_provenance_seal(jb_arena *arena, const jb_build *build, const jb_signer *signer,
                             jb_json **out, jb_error *err)
{
    jb_bytes payload = { 0 };
    jb_bytes message = { 0 };
    uint8_t signature[JB_SIGNATURE_BYTES];
    if (!jb_public_key_equal(&signer->key, &build->key))
        return jb_fail(err, JB_E_DENIED,
                       "only the key that signed a build can sign its provenance");
    JB_TRY(write_statement(arena, build, &payload, err));
    JB_TRY(to_be_signed(arena, payload, &message, err));
    JB_TRY(signer->sign(signer, message, signature, err));
    jb_json *envelope = jb_json_object(arena);
    jb_json_put(envelope, "payload", jb_json_text(arena, jb_base64(arena, payload)));
    jb_json_put(envelope, "payloadType", jb_json_text(arena, PAYLOAD_TYPE));
    jb_json *signatures = jb_json_put(envelope, "signatures", jb_json_array(arena));
    jb_json *entry = jb_json_append(signatures, jb_json_object(arena));
    jb_json_put(entry, "keyid", jb_json_text(arena, build->steps[0].claims->attestation.host_id));
    jb_json_put(entry, "sig",
                jb_json_text(arena, jb_base64(arena, jb_bytes_of(signature, sizeof signature))));
    JB_TRY(jb_arena_check(arena, err));
    *out = envelope;
    return JB_OK;
}

bool jb_provenance_is_envelope(const jb_json *document)
{
    return jb_json_get(document, "payloadType") != NULL;
}

/* Others may have added their signatures. A key id is only a hint, so it is not read. */
static jb_status check_signatures(jb_arena *arena, const jb_json *signatures, jb_bytes payload,
                                  const jb_public_key *key, jb_error *err)
{
    enum { MOST = 16 };
    jb_bytes message = { 0 };
    size_t tried = 0;
    JB_TRY(jb_json_expect(signatures, JB_JSON_ARRAY, err));
    JB_TRY(to_be_signed(arena, payload, &message, err));
    JB_JSON_EACH(entry, signatures) {
        jb_bytes signature = { 0 };
        if (++tried > MOST)
            return jb_json_refuse(signatures, err, "more than %d", MOST);
        JB_TRY(read_base64(arena, jb_json_get(entry, "sig"), "a signature", &signature, err));
        if (jb_signature_holds(key, message, signature))
            return JB_OK;
    }
    return jb_fail(err, JB_E_DENIED, "the envelope is not signed by the key that signed the build");
}

static jb_status carried_receipt(jb_arena *arena, jb_bytes payload, jb_json **out, jb_error *err)
{
    jb_json *statement = NULL;
    jb_bytes receipt = { 0 };
    JB_TRY(jb_json_parse(arena, payload, &statement, err));
    const jb_json *list =
        jb_json_get(jb_json_get(jb_json_get(statement, "predicate"), "runDetails"), "byproducts");
    const jb_json *carried = list && list->kind == JB_JSON_ARRAY ? list->first : NULL;
    JB_TRY(read_base64(arena, jb_json_get(carried, "content"), "its build receipt", &receipt, err));
    return jb_json_parse(arena, receipt, out, err);
}

jb_status jb_provenance_open(jb_arena *arena, const jb_json *envelope, const jb_expect *expect,
                             jb_build *out, jb_error *err)
{
    enum { PAYLOAD, TYPE, SIGNATURES, MEMBERS };
    static const char *const names[] = { "payload", "payloadType", "signatures" };
    static const char *const types[] = { PAYLOAD_TYPE };
    const jb_json *found[MEMBERS];
    jb_bytes payload = { 0 };
    jb_bytes derived = { 0 };
    jb_json *receipt = NULL;
    jb_build build;
    int type = 0;
    JB_TRY(jb_json_members(envelope, names, MEMBERS, MEMBERS, found, err));
    JB_TRY(jb_json_read_name(found[TYPE], types, JB_COUNT(types), &type, err));
    JB_TRY(read_base64(arena, found[PAYLOAD], "the payload", &payload, err));
    JB_TRY_IN(carried_receipt(arena, payload, &receipt, err), err, "the statement");
    JB_TRY(jb_build_open(arena, receipt, expect, &build, err));
    JB_TRY(check_signatures(arena, found[SIGNATURES], payload, &build.key, err));
    JB_TRY(write_statement(arena, &build, &derived, err));
    if (!jb_bytes_equal(payload, derived))
        return jb_fail(err, JB_E_DENIED, "the statement does not say what its build receipt does");
    *out = build;
    return JB_OK;
}
