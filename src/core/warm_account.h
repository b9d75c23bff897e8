/* The energy account of a warm pool (§15). Each microjoule is added to `drawn_uj` when it is drawn,
 * and apart from that to the one place where it belongs, so the two sides can be compared.
 *
 * A call that fails leaves the account as it was. */
#pragma once

#include "core/id.h"

#define JB_WARM_ACCOUNT_PROFILE "sandbox.pool/1"

enum { JB_WARM_SLOTS_MAX = 64 };

typedef struct {
    uint64_t number; /* from 1, in the order of warming */
    uint64_t since_us;
    uint64_t power_uw; /* while it waits; never zero */
    uint64_t work_uj;  /* what warming it took */
} jb_warm_slot;

typedef struct {
    jb_id environment; /* that every slot is for */
    jb_id terms_id;    /* of the rest that a run must match */
    uint64_t at_us;
    uint64_t drawn_uj, claimed_uj, overhead_uj;
    uint64_t warmed, claims, evictions;
    jb_warm_slot slots[JB_WARM_SLOTS_MAX]; /* the pending ones, by number */
    size_t count;
} jb_warm_account;

uint64_t jb_warm_pending_uj(const jb_warm_account *account);

/* Lets the slots draw until then. An earlier time changes nothing. The other calls act at the
 * account's own time. */
JB_MUST_USE jb_status jb_warm_advance(jb_warm_account *account, uint64_t at_us, jb_error *err);

JB_MUST_USE jb_status jb_warm_add(jb_warm_account *account, uint64_t power_uw, uint64_t *number,
                                  jb_error *err);

/* Work for that slot or, with zero, for the pool itself, which is overhead at once. */
JB_MUST_USE jb_status jb_warm_work(jb_warm_account *account, uint64_t number, uint64_t energy_uj,
                                   jb_error *err);

/* JB_E_DENIED for another environment, and JB_E_NOT_FOUND for a slot that is not pending. */
JB_MUST_USE jb_status jb_warm_claim(jb_warm_account *account, uint64_t number, jb_id environment,
                                    uint64_t *idle_uj, jb_error *err);
JB_MUST_USE jb_status jb_warm_evict(jb_warm_account *account, uint64_t number, uint64_t *idle_uj,
                                    jb_error *err);

/* The core of the signed account. */
jb_json *jb_warm_account_json(jb_arena *arena, const jb_warm_account *account);

/* Refuses a core that does not add up. */
JB_MUST_USE jb_status jb_warm_account_read(const jb_json *core, jb_warm_account *out,
                                           jb_error *err);
