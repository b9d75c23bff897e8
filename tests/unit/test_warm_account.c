/* A pool's account, against conformance/pools.json. */
#include "core/signed.h"
#include "core/warm_account.h"
#include "support/check.h"
#include "support/signer.h"
#include "support/vectors.h"

#define VECTORS "conformance/pools.json"

static uint64_t number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static jb_id id_of(const json_t *object, const char *key)
{
    jb_id id;
    assert_true(jb_id_parse(jb_str(text_member(object, key)), &id));
    return id;
}

static void take_step(const char *row, jb_warm_account *account, const json_t *step)
{
    jb_bytes what = jb_str(text_member(step, "do"));
    uint64_t slot = number(step, "slot");
    uint64_t idle_uj = 0;
    jb_error err;
    jb_status status = JB_OK;
    if (jb_bytes_are(what, "advance"))
        status = jb_warm_advance(account, number(step, "at_us"), &err);
    else if (jb_bytes_are(what, "warm"))
        status = jb_warm_add(account, number(step, "power_uw"), &slot, &err);
    else if (jb_bytes_are(what, "work"))
        status = jb_warm_work(account, slot, number(step, "energy_uj"), &err);
    else if (jb_bytes_are(what, "claim"))
        status = jb_warm_claim(account, slot, id_of(step, "environment"), &idle_uj, &err);
    else
        status = jb_warm_evict(account, slot, &idle_uj, &err);
    check_refusal(row, status, &err, json_string_value(json_object_get(step, "refused")));
    check_number(row, slot, number(step, "slot"));
    check_number(row, idle_uj, number(step, "idle_uj"));
    check_number(row, account->drawn_uj, number(step, "drawn_uj"));
    check_number(row, account->claimed_uj, number(step, "claimed_uj"));
    check_number(row, account->overhead_uj, number(step, "overhead_uj"));
    check_number(row, jb_warm_pending_uj(account), number(step, "pending_uj"));
}

static void test_s15_every_microjoule_is_claimed_overhead_or_pending(void **state)
{
    jb_arena *arena = *state;
    json_t *vectors = load_json(VECTORS);
    test_signer host = test_signer_from(0);
    EACH_ELEMENT(history, list_member(vectors, "histories")) {
        const char *row = text_member(history, "name");
        jb_warm_account account = { .environment = id_of(vectors, "environment"),
                                    .terms_id = id_of(vectors, "terms_id") };
        EACH_ELEMENT(step, list_member(history, "steps"))
            take_step(row, &account, step);
        jb_json *core = jb_warm_account_json(arena, &account);
        jb_json *sealed = NULL;
        jb_id id;
        jb_error err;
        check_ok(row, jb_signed_seal(arena, core, &host.signer, &sealed, &id, &err), &err);
        check_text(row, to_jcs(arena, sealed), dump(arena, member(history, "account")));
        assert_true(jb_id_equal(id, id_of(history, "id")));
        jb_warm_account again;
        check_ok(row, jb_warm_account_read(core, &again, &err), &err);
        assert_true(jb_json_equal(core, jb_warm_account_json(arena, &again)));
    }
    json_decref(vectors);
}

static void test_s15_an_account_that_does_not_add_up_is_refused(void **state)
{
    jb_arena *arena = *state;
    json_t *vectors = load_json(VECTORS);
    EACH_ELEMENT(vector, list_member(vectors, "invalid")) {
        jb_json *core = from_json(arena, dump(arena, member(member(vector, "account"), "core")));
        jb_warm_account account;
        jb_error err;
        check_refusal(text_member(vector, "name"), jb_warm_account_read(core, &account, &err), &err,
                      text_member(vector, "reason"));
    }
    json_decref(vectors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_s15_every_microjoule_is_claimed_overhead_or_pending),
        ARENA_TEST(test_s15_an_account_that_does_not_add_up_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
