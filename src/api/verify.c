/* Verifying in the calling process, on the core library. */
#include "core/verify.h"

#include <stdlib.h>

#include "api/verified.h"
#include "base/append.h"
#include "host/tee_policy.h"

struct joulebox_expect {
    jb_arena arena;
    jb_expect wanted;
    jb_tee_options tee;
    jb_input *inputs;
    jb_id unit_id, grants_id, profile_id, stdout_id;
    uint8_t challenge[JB_CHALLENGE_BYTES];
    bool spoilt; /* a call failed, so it lacks a check that the caller wanted */
};

_Static_assert(JOULEBOX_CHALLENGE_BYTES == JB_CHALLENGE_BYTES, "one size of challenge");

typedef enum {
    KEY,
    MIN_TIER,
    UNIT_ID,
    GRANTS_ID,
    PROFILE_ID,
    ANCHOR,
    MECHANISM,
    COMPLETED,
    SOFTWARE
} option;

joulebox_status joulebox_expect_new(joulebox_expect **out, joulebox_error *err)
{
    if (!out)
        return jb_api_null(err);
    joulebox_expect *expect = calloc(1, sizeof *expect);
    if (!expect)
        return jb_api_no_memory(err);
    expect->arena = jb_arena_capped(SIZE_MAX);
    expect->wanted.tee.appraise = jb_api_appraise;
    *out = expect;
    return JOULEBOX_OK;
}

void joulebox_expect_free(joulebox_expect *expect)
{
    if (expect)
        jb_arena_drop(&expect->arena);
    free(expect);
}

static joulebox_status spoil(joulebox_expect *expect, joulebox_status status)
{
    if (expect)
        expect->spoilt = true;
    return status;
}

/* Were the later value to win, a check that was asked for would be dropped. */
static joulebox_status twice(joulebox_expect *expect, const char *what, joulebox_error *err)
{
    return spoil(expect, jb_api_fail(err, JOULEBOX_E_ARGUMENT, "%s is given twice", what));
}

static jb_status add_key(jb_arena *arena, const char *text, const jb_public_key **list,
                         size_t *count, jb_error *err)
{
    jb_public_key key;
    JB_TRY(jb_public_key_parse(jb_str(text), &key, err));
    jb_public_key *keys = (jb_public_key *)*list;
    JB_APPEND(arena, keys, *count, key);
    *list = keys;
    return jb_arena_check(arena, err);
}

static jb_status raise_tier(jb_expect *wanted, const char *name, jb_error *err)
{
    int tier = jb_name_index(jb_tier_names, JB_TIERS, jb_str(name));
    if (tier < 0)
        return jb_fail(err, JB_E_MALFORMED, "must be one of S0 to S7");
    wanted->min_tier = (jb_tier)jb_max((uint64_t)tier, wanted->min_tier);
    return JB_OK;
}

static jb_status set_id(const char *text, jb_id *kept, const jb_id **wanted, jb_error *err)
{
    if (*wanted)
        return jb_fail(err, JB_E_MALFORMED, "is given twice");
    if (!jb_id_parse(jb_str(text), kept))
        return jb_fail(err, JB_E_MALFORMED, "must be a whole id: \"b3:\" and 43 characters");
    *wanted = kept;
    return JB_OK;
}

static jb_status apply(joulebox_expect *expect, const char *name, const char *value, jb_error *err)
{
    static const char *const names[] = {
        [KEY] = "--key",
        [MIN_TIER] = "--min-tier",
        [UNIT_ID] = "--unit-id",
        [GRANTS_ID] = "--grants-id",
        [PROFILE_ID] = "--profile-id",
        [ANCHOR] = "--anchor",
        [MECHANISM] = "--require-mechanism",
        [COMPLETED] = "--require-completed",
        [SOFTWARE] = "--allow-software-tee",
    };
    jb_expect *wanted = &expect->wanted;
    int row = jb_name_index(names, JB_COUNT(names), jb_str(name));
    if (row < 0)
        return jb_fail(err, JB_E_MALFORMED, "joulebox_expect_option has no such option");
    if ((value != NULL) != (row < MECHANISM))
        return jb_fail(err, JB_E_MALFORMED, value ? "takes no value" : "needs a value");
    switch ((option)row) {
    case KEY:
        return add_key(&expect->arena, value, &wanted->keys, &wanted->key_count, err);
    case ANCHOR:
        return add_key(&expect->arena, value, &wanted->anchors, &wanted->anchor_count, err);
    case MIN_TIER:
        return raise_tier(wanted, value, err);
    case UNIT_ID:
        return set_id(value, &expect->unit_id, &wanted->unit_id, err);
    case GRANTS_ID:
        return set_id(value, &expect->grants_id, &wanted->grants_id, err);
    case PROFILE_ID:
        return set_id(value, &expect->profile_id, &wanted->profile_id, err);
    case MECHANISM:
        wanted->require_mechanism = true;
        break;
    case SOFTWARE:
        wanted->tee.allow_software = true;
        break;
    case COMPLETED:
        wanted->require_completed = true;
        break;
    }
    return JB_OK;
}

static jb_status add_option(joulebox_expect *expect, const char *name, const char *value,
                            jb_error *err)
{
    if (!jb_tee_is_option(name)) {
        JB_TRY_IN(apply(expect, name, value, err), err, "%.100s", name);
        return JB_OK;
    }
    JB_TRY(jb_tee_options_add(&expect->arena, &expect->tee, name, value, err));
    expect->wanted.tee.kind = expect->tee.kind;
    expect->wanted.tee.policy = expect->tee.policy;
    return JB_OK;
}

joulebox_status joulebox_expect_option(joulebox_expect *expect, const char *name, const char *value,
                                       joulebox_error *err)
{
    if (!expect || !name)
        return spoil(expect, jb_api_null(err));
    jb_error why;
    if (add_option(expect, name, value, &why) == JB_OK)
        return JOULEBOX_OK;
    joulebox_status status = expect->arena.failed ? JOULEBOX_E_SYSTEM : JOULEBOX_E_ARGUMENT;
    return spoil(expect, jb_api_fail(err, status, "%s", why.text));
}

joulebox_status joulebox_expect_challenge(joulebox_expect *expect,
                                          const uint8_t challenge[JOULEBOX_CHALLENGE_BYTES],
                                          joulebox_error *err)
{
    if (!expect || !challenge)
        return spoil(expect, jb_api_null(err));
    if (expect->wanted.challenge)
        return twice(expect, "the challenge", err);
    expect->wanted.challenge = memcpy(expect->challenge, challenge, sizeof expect->challenge);
    return JOULEBOX_OK;
}

joulebox_status joulebox_expect_stdout(joulebox_expect *expect, const void *data, size_t len,
                                       joulebox_error *err)
{
    if (!expect || (!data && len))
        return spoil(expect, jb_api_null(err));
    if (expect->wanted.stdout_id)
        return twice(expect, "the output", err);
    expect->stdout_id = jb_id_of(jb_bytes_of(data, len));
    expect->wanted.stdout_id = &expect->stdout_id;
    return JOULEBOX_OK;
}

joulebox_status joulebox_expect_input(joulebox_expect *expect, const void *data, size_t len,
                                      joulebox_error *err)
{
    if (!expect || (!data && len))
        return spoil(expect, jb_api_null(err));
    size_t count = expect->wanted.input_count;
    jb_input *inputs = jb_arena_grow(&expect->arena, expect->inputs, count, sizeof *inputs);
    const char *name = jb_arena_format(&expect->arena, "expected input %zu", count + 1);
    if (expect->arena.failed)
        return spoil(expect, jb_api_no_memory(err));
    inputs[expect->wanted.input_count++] = (jb_input){ name, jb_id_of(jb_bytes_of(data, len)) };
    expect->wanted.inputs = expect->inputs = inputs;
    return JOULEBOX_OK;
}

static jb_status check(jb_bytes bundle, const jb_expect *wanted, joulebox_verified *out,
                       jb_error *err)
{
    jb_arena *arena = &out->arena;
    const jb_verified *proof = NULL;
    JB_TRY(jb_bundle_check_size(bundle, err));
    /* The claims borrow from it, and the caller may free its own copy. */
    bundle.data = (const uint8_t *)jb_arena_text(arena, bundle);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_verify(arena, bundle, wanted, &proof, err));
    const jb_claims *claims = jb_verified_claims(proof);
    out->outcome = jb_api_outcome(&claims->attestation.outcome);
    out->estimated_uj = claims->total.estimated_uj;
    out->claims = (jb_api_document){ .arena = arena, .root = jb_claims_json(arena, claims) };
    return jb_arena_check(arena, err);
}

joulebox_status joulebox_verify(const void *bundle, size_t len, const joulebox_expect *expect,
                                joulebox_verified **out, joulebox_error *err)
{
    if (!bundle || !expect || !out)
        return jb_api_null(err);
    if (expect->spoilt)
        return jb_api_fail(err, JOULEBOX_E_ARGUMENT, "an earlier call on this expectation failed");
    joulebox_verified *verified = calloc(1, sizeof *verified);
    if (!verified)
        return jb_api_no_memory(err);
    verified->arena = jb_arena_capped(JB_GIB);
    jb_error why;
    jb_status status = check(jb_bytes_of(bundle, len), &expect->wanted, verified, &why);
    if (status == JB_OK) {
        *out = verified;
        return JOULEBOX_OK;
    }
    joulebox_status refusal = verified->arena.failed || status == JB_E_SYSTEM ? JOULEBOX_E_SYSTEM
                              : status == JB_E_NOT_FOUND                      ? JOULEBOX_E_UNTRUSTED
                                                                              : JOULEBOX_E_INVALID;
    joulebox_verified_free(verified);
    return jb_api_fail(err, refusal, "%s", why.text);
}

void joulebox_verified_free(joulebox_verified *verified)
{
    if (verified)
        jb_arena_drop(&verified->arena);
    free(verified);
}

joulebox_outcome joulebox_verified_outcome(const joulebox_verified *verified)
{
    return verified ? verified->outcome : JOULEBOX_NO_OUTCOME;
}

uint64_t joulebox_verified_estimated_uj(const joulebox_verified *verified)
{
    return verified ? verified->estimated_uj : 0;
}

const char *joulebox_verified_claim(joulebox_verified *verified, const char *pointer)
{
    return verified ? jb_api_document_part(&verified->claims, pointer) : NULL;
}
