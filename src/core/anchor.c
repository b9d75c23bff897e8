#include "core/anchor.h"

#include "base/number.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "core/signed.h"

#define OBSERVATION_PROFILE "sandbox.anchor/1"
#define REQUEST_FORMAT "joulebox.anchor-request/1"
#define ANSWER_PROFILE "joulebox.anchor-answer/1"

static jb_json *digest_json(jb_arena *arena, jb_id digest)
{
    return jb_json_hex(arena, jb_bytes_of(digest.bytes, sizeof digest.bytes));
}

static jb_status read_digest(const jb_json *value, jb_id *out, jb_error *err)
{
    return jb_json_read_hex(value, out->bytes, sizeof out->bytes, err);
}

static jb_status read_host_id(const jb_json *value, jb_public_key *out, jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    if (jb_public_key_parse(value->text, out, err) != JB_OK ||
        !jb_bytes_are(value->text, jb_host_id_of(out).text))
        return jb_json_refuse(value, err, "must be a did:key");
    return JB_OK;
}

jb_id jb_anchor_challenge(jb_bytes report)
{
    blake3_hasher hasher;
    blake3_hasher_init_derive_key(&hasher, "sandbox/1 anchor challenge v1");
    jb_hash(&hasher, report);
    return jb_id_finish(&hasher);
}

jb_status jb_observation_seal(jb_arena *arena, const jb_observation *seen, const jb_signer *anchor,
                              jb_json **out, jb_error *err)
{
    jb_id id;
    jb_json *core = jb_json_object(arena);
    jb_json_put(core, "challenge_hex", digest_json(arena, seen->challenge));
    jb_json_put(core, "host_id", jb_host_id_json(arena, &seen->host));
    jb_json_put(core, "position", jb_position_json(arena, seen->position));
    jb_json_put(core, "profile", jb_json_text(arena, OBSERVATION_PROFILE));
    jb_json_put(core, "rtt_us", jb_json_uint(arena, seen->rtt_us));
    return jb_signed_seal(arena, core, anchor, out, &id, err);
}

jb_status jb_observation_open(jb_arena *arena, const jb_json *object, jb_observation *out,
                              jb_error *err)
{
    enum { CHALLENGE, HOST_ID, POSITION, PROFILE, RTT, MEMBERS };
    static const char *const names[] = { "challenge_hex", "host_id", "position", "profile",
                                         "rtt_us" };
    const jb_json *found[MEMBERS];
    jb_observation seen = { 0 };
    jb_signed opened;
    const jb_json *named = jb_json_get(object, "public_key_hex");
    if (named)
        JB_TRY(jb_json_read_hex(named, seen.anchor.bytes, sizeof seen.anchor.bytes, err));
    JB_TRY(jb_signed_open(arena, object, &seen.anchor, 1, &opened, err));
    JB_TRY(jb_json_members(opened.core, names, MEMBERS, MEMBERS, found, err));
    if (found[PROFILE]->kind != JB_JSON_TEXT ||
        !jb_bytes_are(found[PROFILE]->text, OBSERVATION_PROFILE))
        return jb_json_refuse(found[PROFILE], err, "must be " OBSERVATION_PROFILE);
    JB_TRY(read_digest(found[CHALLENGE], &seen.challenge, err));
    JB_TRY(read_host_id(found[HOST_ID], &seen.host, err));
    JB_TRY(jb_position_read(found[POSITION], &seen.position, err));
    JB_TRY(jb_json_read_uint(found[RTT], JB_INTEGER_MAX, &seen.rtt_us, err));
    *out = seen;
    return JB_OK;
}

jb_json *jb_anchor_request(jb_arena *arena, const jb_anchor_visit *visit)
{
    jb_json *request = jb_json_object(arena);
    jb_json_put(request, "challenge_hex", digest_json(arena, visit->challenge));
    jb_json_put(request, "format", jb_json_text(arena, REQUEST_FORMAT));
    jb_json_put(request, "host_id", jb_host_id_json(arena, &visit->host->key));
    return request;
}

/* It names the anchor and the challenge, so it is of no use in any other exchange. */
static jb_json *answer_core(jb_arena *arena, const jb_public_key *anchor, jb_id challenge,
                            jb_id probe)
{
    jb_json *core = jb_json_object(arena);
    jb_json_put(core, "anchor_id", jb_host_id_json(arena, anchor));
    jb_json_put(core, "challenge_hex", digest_json(arena, challenge));
    jb_json_put(core, "probe_hex", digest_json(arena, probe));
    jb_json_put(core, "profile", jb_json_text(arena, ANSWER_PROFILE));
    return core;
}

static jb_status read_reply(jb_arena *arena, jb_bytes line, jb_json **out, jb_error *err)
{
    JB_TRY_IN(jb_json_parse(arena, line, out, err), err, "it does not speak as an anchor");
    const jb_json *why = jb_json_get(*out, "error");
    if (why && why->kind == JB_JSON_TEXT)
        return jb_fail(err, JB_E_DENIED, "it refused: %.300s", (const char *)why->text.data);
    return JB_OK;
}

jb_status jb_anchor_answer(jb_arena *arena, const jb_anchor_visit *visit, jb_bytes line,
                           jb_json **out, jb_error *err)
{
    static const char *const names[] = { "probe_hex" };
    const jb_json *found = NULL;
    jb_json *reply = NULL;
    jb_id probe;
    jb_id id;
    JB_TRY(read_reply(arena, line, &reply, err));
    JB_TRY(jb_json_members(reply, names, 1, 1, &found, err));
    JB_TRY(read_digest(found, &probe, err));
    return jb_signed_seal(arena, answer_core(arena, &visit->anchor, visit->challenge, probe),
                          visit->host, out, &id, err);
}

jb_status jb_anchor_conclude(jb_arena *arena, const jb_anchor_visit *visit, jb_bytes line,
                             jb_json **out, jb_error *err)
{
    jb_json *reply = NULL;
    jb_observation seen;
    JB_TRY(read_reply(arena, line, &reply, err));
    JB_TRY(jb_observation_open(arena, reply, &seen, err));
    if (!jb_public_key_equal(&seen.anchor, &visit->anchor))
        return jb_fail(err, JB_E_DENIED, "it signs as %s, which is not the key given for it",
                       jb_host_id_of(&seen.anchor).text);
    if (!jb_public_key_equal(&seen.host, &visit->host->key) ||
        !jb_id_equal(seen.challenge, visit->challenge))
        return jb_fail(err, JB_E_DENIED, "its observation is of another host or run (§7.7)");
    *out = reply;
    return JB_OK;
}

static jb_status hear_request(const jb_json *request, jb_anchor_session *session, jb_error *err)
{
    static const char *const names[] = { "challenge_hex", "format", "host_id" };
    const jb_json *found[JB_COUNT(names)];
    JB_TRY(jb_json_expect_format(request, REQUEST_FORMAT, err));
    JB_TRY(jb_json_members(request, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(read_digest(found[0], &session->seen.challenge, err));
    JB_TRY(read_host_id(found[2], &session->seen.host, err));
    if (jb_public_key_equal(&session->seen.host, &session->signer->key))
        return jb_fail(err, JB_E_DENIED,
                       "the host has this anchor's own key, so it is not independent (§7.7)");
    session->seen.rtt_us = JB_INTEGER_MAX;
    return JB_OK;
}

static jb_status hear_answer(jb_arena *arena, const jb_json *answer, uint64_t waited_us,
                             jb_anchor_session *session, jb_error *err)
{
    jb_observation *seen = &session->seen;
    jb_signed opened;
    jb_json *wanted = answer_core(arena, &session->signer->key, seen->challenge, session->probe);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_signed_open(arena, answer, &seen->host, 1, &opened, err));
    if (!jb_json_equal(opened.core, wanted))
        return jb_fail(err, JB_E_DENIED, "the answer is to another probe, or to another anchor");
    seen->rtt_us = jb_min(seen->rtt_us, waited_us);
    return JB_OK;
}

jb_status jb_anchor_hear(jb_arena *arena, jb_anchor_session *session, jb_bytes line,
                         uint64_t waited_us, jb_id fresh, jb_json **reply, jb_error *err)
{
    jb_json *message = NULL;
    JB_TRY(jb_json_parse(arena, line, &message, err));
    JB_TRY(session->lines ? hear_answer(arena, message, waited_us, session, err)
                          : hear_request(message, session, err));
    session->lines++;
    if (jb_anchor_done(session))
        return jb_observation_seal(arena, &session->seen, session->signer, reply, err);
    session->probe = fresh;
    *reply = jb_json_object(arena);
    jb_json_put(*reply, "probe_hex", digest_json(arena, fresh));
    return jb_arena_check(arena, err);
}

jb_json *jb_anchor_refusal(jb_arena *arena, const jb_error *why)
{
    char text[JB_ANCHOR_LINE_BYTES / 4];
    jb_text_printable(text, sizeof text, why->text);
    jb_json *reply = jb_json_object(arena);
    jb_json_put(reply, "error", jb_json_text(arena, jb_arena_text(arena, jb_str(text))));
    return reply;
}
