/* What a guest's agent takes from a host that it does not trust. The input is a table of
 * certificates, an order, a request for testimony, and a unit descriptor for an order that agrees
 * with the seeds. */
#include <fcntl.h>

#include "agent/descriptor.h"
#include "agent/testimony.h"
#include "agent/tsm.h"
#include "core/receipt.h"
#include "engine/microvm/vouching.h"
#include "fuzz.h"

static void check_descriptor(jb_arena *arena, const jb_agent_order *order)
{
    jb_agent_descriptor unit;
    jb_error err;
    if (jb_agent_descriptor_read(arena, order, &unit, &err) != JB_OK)
        return;
    for (size_t i = 0; i < unit.input_count; i++)
        REQUIRE(unit.inputs[i].path[0] == '/' && !strstr(unit.inputs[i].path, "/../"));
}

/* The unit is the seeds', and wrote what the receipt says, so that the outcome decides. */
static void check_testimony(jb_arena *arena, jb_bytes input)
{
    jb_guest_request asked = { 0 };
    jb_bytes text = { 0 };
    jb_unit_facts facts;
    jb_receipt receipt;
    jb_error err;
    REQUIRE(jb_file_read(arena, AT_FDCWD, "tests/fixtures/confidential-1/s6.json", JB_MIB, &text,
                         &err) == JB_OK);
    const jb_json *unit = jb_json_get(parse(arena, text), "unit");
    REQUIRE(jb_unit_read(arena, unit, &facts, &err) == JB_OK);
    jb_witnessed seen = { facts.unit_id, facts.image_id, .outcome.kind = JB_COMPLETED };
    if (input.len >= sizeof asked) {
        memcpy(&asked, input.data, sizeof asked);
        jb_bytes payload = jb_bytes_of(input.data + sizeof asked, input.len - sizeof asked);
        if (jb_receipt_decode(arena, payload, NULL, &receipt, &err) == JB_OK)
            seen.io = receipt.io;
    }
    uint8_t data[JB_REPORT_DATA_BYTES];
    if (jb_testimony_give(arena, unit, seen, input, data, &err) != JB_OK)
        return;
    REQUIRE(asked.outcome_kind == JB_COMPLETED || asked.outcome_kind == JB_TERMINATED);
    seen.outcome = jb_outcome_of(JB_BREACH_TAMPER, 0);
    if (jb_testimony_give(arena, unit, seen, input, data, &err) == JB_OK)
        REQUIRE(asked.outcome_kind == JB_TERMINATED && asked.breach == JB_BREACH_TAMPER);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    check_testimony(arena, input);
    jb_error err;
    jb_tee_certs certs;
    if (jb_tsm_certs(input, &certs, &err) == JB_OK)
        for (size_t i = 0; i < certs.count; i++)
            REQUIRE(certs.items[i].data + certs.items[i].len <= input.data + input.len);
    const jb_agent_order *order = NULL;
    if (jb_agent_order_read(arena, input, &order, &err) == JB_OK)
        check_descriptor(arena, order);

    jb_agent_order agreeing = { .descriptor = jb_arena_text(arena, input), .outer.cwd = "/" };
    jb_json *json = NULL;
    jb_unit_facts facts;
    if (jb_json_parse(arena, input, &json, &err) != JB_OK ||
        jb_unit_read(arena, json, &facts, &err) != JB_OK)
        return;
    agreeing.grants = facts.grants;
    jb_strings_add(arena, &agreeing.environment, "TERM=dumb");
    check_descriptor(arena, &agreeing);
}
