/* Run records. The input is read as it is, and then with each line as a core, which is linked and
 * signed here so that the rules behind those checks are reached. */
#include "core/run_record.h"

#include "../tests/unit/support/signer.h"
#include "base/text.h"
#include "core/signed.h"
#include "fuzz.h"

static void check(jb_arena *arena, jb_bytes lines, jb_run_expect expect)
{
    jb_run_record checked;
    jb_run_record followed;
    jb_error err;
    bool valid = jb_run_record_read(arena, lines, &expect, &checked, &err) == JB_OK;
    expect.own = true;
    expect.listing = jb_json_array(arena);
    bool linked = jb_run_record_read(arena, lines, &expect, &followed, &err) == JB_OK;
    if (!valid)
        return;
    REQUIRE(linked && jb_id_equal(checked.head, followed.head));
    REQUIRE(checked.executed_uj == followed.executed_uj && checked.idle_uj == followed.idle_uj);
    REQUIRE(checked.idle_uj + checked.suspended >= checked.suspensions);
    REQUIRE(checked.segments == 1 + checked.executions + checked.interruptions +
                                    2 * checked.suspensions - checked.suspended);
    jb_id id;
    REQUIRE(jb_id_of_json(arena, jb_json_get(jb_run_unit_json(arena, &checked.unit), "grants"), &id,
                          &err) == JB_OK);
    REQUIRE(jb_id_equal(id, checked.grants_id));
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    test_signer host = test_signer_from(0);
    jb_run_expect expect = { .keys = &host.signer.key, .key_count = 1 };
    jb_buffer lines = jb_buffer_in(arena);
    jb_id unit_id = { 0 };
    jb_id head = { 0 };
    jb_error err;
    check(arena, input, expect);
    for (jb_bytes line = { 0 }; input.len && jb_text_split(&input, '\n', &line);) {
        jb_json *core = NULL;
        if (jb_json_parse(arena, line, &core, &err) != JB_OK || core->kind != JB_JSON_OBJECT)
            break;
        const jb_json *unit = jb_json_get(core, "unit");
        if (jb_json_get(unit, "grants")) {
            unit_id = jb_id_of(jcs(arena, unit));
            head = jb_run_genesis(unit_id, jb_id_of(jcs(arena, jb_json_get(unit, "grants"))));
        }
        jb_json_put(core, "unit_id", jb_id_json(arena, unit_id));
        jb_json_put(core, "prev", jb_id_json(arena, head));
        jb_json *sealed = NULL;
        if (jb_signed_seal(arena, core, &host.signer, &sealed, &head, &err) != JB_OK ||
            jb_jcs_append(&lines, sealed, &err) != JB_OK)
            return;
        jb_buffer_add_byte(&lines, '\n');
    }
    check(arena, jb_buffer_bytes(&lines), expect);
}
