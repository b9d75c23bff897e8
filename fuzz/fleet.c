/* A fleet's entries and proofs. A proof's record is signed anew, so that the reader behind that
 * check is reached. */
#include "core/fleet.h"

#include "../tests/unit/support/signer.h"
#include "core/signed.h"
#include "fuzz.h"

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_error err;
    jb_fleet_entry entry;
    jb_id id;
    if (jb_fleet_entry_read(arena, input, &entry, &err) == JB_OK) {
        REQUIRE(strlen((const char *)entry.item.data) == entry.item.len);
        (void)!jb_fleet_entry_leaf(arena, &entry, &id, &err);
    }
    jb_json *proof = NULL;
    if (jb_json_parse(arena, input, &proof, &err) != JB_OK)
        return;
    const jb_json *core = jb_json_get(jb_json_get(proof, "fleet"), "core");
    test_signer host = test_signer_from(0);
    jb_json *record = NULL;
    if (!core || jb_signed_seal(arena, core, &host.signer, &record, &id, &err) != JB_OK)
        return;
    jb_json_put(proof, "fleet", parse(arena, jcs(arena, record)));
    jb_expect expect = { .keys = &host.signer.key, .key_count = 1 };
    jb_fleet_proven proven;
    if (jb_fleet_proof_verify(arena, proof, &expect, &proven, &err) != JB_OK)
        return;
    REQUIRE(proven.number >= 1 && proven.number <= proven.fleet.count);
    jb_json *again = NULL;
    REQUIRE(jb_fleet_seal(arena, &proven.fleet, &host.signer, &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(jcs(arena, again), jcs(arena, record)));
}
