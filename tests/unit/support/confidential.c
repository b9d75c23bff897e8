#include "confidential.h"

#include "core/software_tee.h"
#include "host/clock.h"

static const jb_id measurement = { { 0x6a, 0x62 } };

jb_bytes guest_measurement(void)
{
    return jb_bytes_of(measurement.bytes, sizeof measurement.bytes);
}

confidential confidential_at(jb_tier tier)
{
    return (confidential){
        .tier = tier,
        .host_expects = { .policy.measurement = guest_measurement(), .allow_software = true },
    };
}

static jb_status act_as_guest(void *context, jb_arena *arena, const jb_witness_request *request,
                              jb_tee_evidence *out, jb_error *err)
{
    const confidential *c = context;
    jb_witness_request asked = *request;
    uint8_t report_data[JB_REPORT_DATA_BYTES];
    if (c->deceive)
        c->deceive(arena, &asked);
    JB_TRY(jb_binding_vouch(arena, &asked, &c->seen, report_data, err));
    return c->hardware ? c->hardware(c, arena, report_data, out, err)
                       : jb_software_report(arena, measurement, report_data, out, err);
}

static jb_status admit(jb_arena *arena, jb_tier tier, jb_admitted *admitted, jb_error *err)
{
    jb_grants *grants = &admitted->grants;
    grants->compute.devices = 1U << JB_CPU;
    grants->compute.energy_budget_uj = grants->compute.memory_bytes = JB_GIB;
    grants->compute.cpu_time_ms = 1000;
    grants->isolation = jb_isolation_names[tier];
    admitted->tier = tier;
    admitted->unit =
        (jb_unit){ .image_id = jb_id_of(jb_str("image")), .cwd = "/", .grants = grants };
    jb_strings_add(arena, &admitted->unit.argv, "/bin/answer");
    return jb_grants_settle(grants, err);
}

jb_status seal_confidential(jb_arena *arena, confidential *c, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_admitted *admitted = jb_arena_array(arena, 1, sizeof *admitted);
    jb_plan plan = { .admitted = admitted };
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(admit(arena, c->tier, admitted, err));
    if (c->tier == JB_S7)
        JB_TRY(jb_sovereign_read(arena, c->config, &plan.sovereign, err));
    c->run = (jb_run){
        .outcome = { c->breach ? JB_TERMINATED : JB_COMPLETED, .breach = c->breach },
        .started_at_us = jb_now_us(),
        .usage.wall_us = 1500,
        .reading = { .count = 1,
                     .energy = { { JB_CPU, JB_ESTIMATOR, { .estimated_uj = 4200 } } },
                     .identity = { { JB_CPU, "Test Cpu", "test/1", false } },
                     .method = { "a constant" } },
        .applied.tier = c->tier,
        .io = { JB_IO_APART, jb_id_of(jb_str(CONFIDENTIAL_OUTPUT)), jb_id_of(jb_str("")) },
        .denials.arena = arena,
    };
    c->unit = jb_unit_json(arena, &admitted->unit);
    c->seen = (jb_witnessed){ .image_id = admitted->unit.image_id,
                              .io = c->run.io,
                              .outcome = c->run.outcome };
    JB_TRY(jb_id_of_json(arena, c->unit, &c->seen.unit_id, err));
    JB_TRY(jb_store_open(arena, &store, err));
    jb_witness witness = { act_as_guest, c, c->host_expects };
    jb_lookup *lookup = plan.sovereign ? plan.sovereign->lookup : NULL;
    jb_status status = jb_lookup_start(lookup, err);
    if (status == JB_OK)
        status = jb_evidence_record(arena, &plan, c->challenge, &witness, store, &c->run, err);
    jb_lookup_stop(lookup);
    return status;
}
