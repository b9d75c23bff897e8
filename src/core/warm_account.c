#include "core/warm_account.h"

#include <inttypes.h>

#include "base/number.h"
#include "codec/json_shape.h"

enum { US_PER_S = 1000000 };

/* A figure past JB_INTEGER_MAX stays just past it, so that no sum of slots can wrap. */
/* Its work, and its power over its age, rounded up and at least one. */
static uint64_t slot_uj(const jb_warm_slot *slot, uint64_t at_us)
{
    jb_u128 drawn = (jb_u128)slot->power_uw * jb_left(at_us, slot->since_us);
    drawn = drawn ? (drawn + US_PER_S - 1) / US_PER_S : 1;
    drawn += slot->work_uj;
    return drawn > JB_INTEGER_MAX ? JB_INTEGER_MAX + 1 : (uint64_t)drawn;
}

static uint64_t pending_at(const jb_warm_account *account, uint64_t at_us)
{
    uint64_t sum_uj = 0;
    for (size_t i = 0; i < account->count; i++)
        sum_uj += slot_uj(&account->slots[i], at_us);
    return sum_uj;
}

uint64_t jb_warm_pending_uj(const jb_warm_account *account)
{
    return pending_at(account, account->at_us);
}

static jb_status draw(jb_warm_account *account, uint64_t energy_uj, jb_error *err)
{
    if (energy_uj > JB_INTEGER_MAX - account->drawn_uj)
        return jb_fail(err, JB_E_DENIED, "the account is full: it holds at most 2^53 - 1 uJ");
    account->drawn_uj += energy_uj;
    return JB_OK;
}

jb_status jb_warm_advance(jb_warm_account *account, uint64_t at_us, jb_error *err)
{
    if (at_us <= account->at_us)
        return JB_OK;
    if (at_us > JB_INTEGER_MAX)
        return jb_fail(err, JB_E_DENIED, "the time is out of range");
    JB_TRY(draw(account, pending_at(account, at_us) - jb_warm_pending_uj(account), err));
    account->at_us = at_us;
    return JB_OK;
}

jb_status jb_warm_add(jb_warm_account *account, uint64_t power_uw, uint64_t *number, jb_error *err)
{
    if (power_uw == 0 || power_uw > JB_INTEGER_MAX)
        return jb_fail(err, JB_E_DENIED, "a slot's power is zero or out of range (§15)");
    if (account->count == JB_WARM_SLOTS_MAX)
        return jb_fail(err, JB_E_DENIED, "a pool has at most %d slots", JB_WARM_SLOTS_MAX);
    jb_warm_slot slot = { account->warmed + 1, account->at_us, power_uw, 0 };
    JB_TRY(draw(account, slot_uj(&slot, account->at_us), err));
    account->slots[account->count++] = slot;
    *number = ++account->warmed;
    return JB_OK;
}

static jb_status find(jb_warm_account *account, uint64_t number, jb_warm_slot **out, jb_error *err)
{
    for (size_t i = 0; i < account->count; i++)
        if (account->slots[i].number == number) {
            *out = &account->slots[i];
            return JB_OK;
        }
    return jb_fail(err, JB_E_NOT_FOUND, "slot %" PRIu64 " is not pending: each is used once",
                   number);
}

jb_status jb_warm_work(jb_warm_account *account, uint64_t number, uint64_t energy_uj, jb_error *err)
{
    jb_warm_slot *slot = NULL;
    if (number)
        JB_TRY(find(account, number, &slot, err));
    JB_TRY(draw(account, energy_uj, err));
    *(slot ? &slot->work_uj : &account->overhead_uj) += energy_uj;
    return JB_OK;
}

static jb_status take_out(jb_warm_account *account, uint64_t number, uint64_t *idle_uj,
                          jb_error *err)
{
    jb_warm_slot *slot = NULL;
    JB_TRY(find(account, number, &slot, err));
    *idle_uj = slot_uj(slot, account->at_us);
    account->count--;
    memmove(slot, slot + 1, (size_t)(account->slots + account->count - slot) * sizeof *slot);
    return JB_OK;
}

jb_status jb_warm_claim(jb_warm_account *account, uint64_t number, jb_id environment,
                        uint64_t *idle_uj, jb_error *err)
{
    if (!jb_id_equal(environment, account->environment))
        return jb_fail(err, JB_E_DENIED, "the slot was warmed for the environment %s, not %s (§15)",
                       jb_id_format(account->environment).text, jb_id_format(environment).text);
    JB_TRY(take_out(account, number, idle_uj, err));
    account->claimed_uj += *idle_uj;
    account->claims++;
    return JB_OK;
}

jb_status jb_warm_evict(jb_warm_account *account, uint64_t number, uint64_t *idle_uj, jb_error *err)
{
    JB_TRY(take_out(account, number, idle_uj, err));
    account->overhead_uj += *idle_uj;
    account->evictions++;
    return JB_OK;
}

enum { AT, DRAWN, CLAIMED, OVERHEAD, PENDING, WARMED, CLAIMS, EVICTIONS, FIGURES };
enum { PROFILE = FIGURES, ENVIRONMENT, TERMS, SLOTS, MEMBERS };
static const char *const members[MEMBERS] = {
    "at_us",  "drawn_uj",  "claimed_uj", "overhead_uj", "pending_uj", "warmed",
    "claims", "evictions", "profile",    "environment", "terms_id",   "slots",
};
static const char *const slot_members[] = { "number", "since_us", "power_uw", "work_uj" };

static jb_json *figures_json(jb_arena *arena, const char *const *names, const uint64_t *figures,
                             size_t count)
{
    jb_json *object = jb_json_object(arena);
    for (size_t i = 0; i < count; i++)
        jb_json_put(object, names[i], jb_json_uint(arena, figures[i]));
    return object;
}

jb_json *jb_warm_account_json(jb_arena *arena, const jb_warm_account *a)
{
    const uint64_t figures[FIGURES] = {
        a->at_us,  a->drawn_uj, a->claimed_uj, a->overhead_uj, jb_warm_pending_uj(a),
        a->warmed, a->claims,   a->evictions,
    };
    jb_json *core = figures_json(arena, members, figures, FIGURES);
    jb_json_put(core, members[PROFILE], jb_json_text(arena, JB_WARM_ACCOUNT_PROFILE));
    jb_json_put(core, members[ENVIRONMENT], jb_id_json(arena, a->environment));
    jb_json_put(core, members[TERMS], jb_id_json(arena, a->terms_id));
    jb_json *slots = jb_json_put(core, members[SLOTS], jb_json_array(arena));
    for (const jb_warm_slot *slot = a->slots; slot < a->slots + a->count; slot++) {
        const uint64_t of_slot[] = { slot->number, slot->since_us, slot->power_uw, slot->work_uj };
        jb_json_append(slots, figures_json(arena, slot_members, of_slot, JB_COUNT(of_slot)));
    }
    return core;
}

static jb_status read_figures(const jb_json *const *found, uint64_t *figures, size_t count,
                              jb_error *err)
{
    for (size_t i = 0; i < count; i++)
        JB_TRY(jb_json_read_uint(found[i], JB_INTEGER_MAX, &figures[i], err));
    return JB_OK;
}

static jb_status read_slot(const jb_json *value, jb_warm_account *account, jb_error *err)
{
    enum { COUNT = JB_COUNT(slot_members) };
    const jb_json *found[COUNT];
    uint64_t figures[COUNT];
    if (account->count == JB_WARM_SLOTS_MAX)
        return jb_fail(err, JB_E_MALFORMED, "a pool has at most %d slots", JB_WARM_SLOTS_MAX);
    JB_TRY(jb_json_members(value, slot_members, COUNT, COUNT, found, err));
    JB_TRY(read_figures(found, figures, COUNT, err));
    jb_warm_slot slot = { figures[0], figures[1], figures[2], figures[3] };
    uint64_t last = account->count ? account->slots[account->count - 1].number : 0;
    if (slot.number <= last || slot.number > account->warmed || slot.since_us > account->at_us)
        return jb_fail(err, JB_E_MALFORMED, "slot %" PRIu64 " is out of order", slot.number);
    if (slot.power_uw == 0)
        return jb_fail(err, JB_E_DENIED, "slot %" PRIu64 " draws no power (§15)", slot.number);
    account->slots[account->count++] = slot;
    return JB_OK;
}

static jb_status check_sums(const jb_warm_account *a, uint64_t pending_uj, jb_error *err)
{
    if (pending_uj != jb_warm_pending_uj(a))
        return jb_fail(err, JB_E_DENIED, "pending_uj is not what its slots have drawn (§15)");
    if (a->drawn_uj != a->claimed_uj + a->overhead_uj + pending_uj)
        return jb_fail(err, JB_E_DENIED, "drawn is not claimed + overhead + pending (§15)");
    if (a->warmed != a->claims + a->evictions + a->count)
        return jb_fail(err, JB_E_DENIED, "a slot is neither claimed, evicted nor pending (§15)");
    if (a->claimed_uj < a->claims || a->overhead_uj < a->evictions)
        return jb_fail(err, JB_E_DENIED, "a slot that was claimed or evicted drew nothing (§15)");
    if (a->claimed_uj && !a->claims)
        return jb_fail(err, JB_E_DENIED, "energy is claimed without a claim (§15)");
    return JB_OK;
}

jb_status jb_warm_account_read(const jb_json *core, jb_warm_account *out, jb_error *err)
{
    const jb_json *profile = jb_json_get(core, members[PROFILE]);
    if (!profile || profile->kind != JB_JSON_TEXT ||
        !jb_bytes_are(profile->text, JB_WARM_ACCOUNT_PROFILE))
        return jb_fail(err, JB_E_MALFORMED, "not an account of profile " JB_WARM_ACCOUNT_PROFILE);
    const jb_json *found[MEMBERS];
    uint64_t figures[FIGURES];
    JB_TRY(jb_json_members(core, members, MEMBERS, MEMBERS, found, err));
    JB_TRY(read_figures(found, figures, FIGURES, err));
    jb_warm_account account = {
        .at_us = figures[AT],
        .drawn_uj = figures[DRAWN],
        .claimed_uj = figures[CLAIMED],
        .overhead_uj = figures[OVERHEAD],
        .warmed = figures[WARMED],
        .claims = figures[CLAIMS],
        .evictions = figures[EVICTIONS],
    };
    JB_TRY(jb_id_read(found[ENVIRONMENT], &account.environment, err));
    JB_TRY(jb_id_read(found[TERMS], &account.terms_id, err));
    JB_TRY(jb_json_expect(found[SLOTS], JB_JSON_ARRAY, err));
    JB_JSON_EACH(slot, found[SLOTS])
        JB_TRY(read_slot(slot, &account, err));
    JB_TRY(check_sums(&account, figures[PENDING], err));
    *out = account;
    return JB_OK;
}
