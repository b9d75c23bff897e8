#include "supervisor/evidence.h"

#include <sys/random.h>

#include "base/text.h"

typedef struct {
    jb_arena *arena;
    const jb_json *unit;
    jb_attestation attestation;
    jb_receipt receipt;
    jb_run *run;
} sealing;

static jb_status seal(void *context, const jb_signer *signer, jb_log_place place, jb_bytes *bundle,
                      jb_id *attestation_id, jb_error *err)
{
    sealing *parts = context;
    parts->receipt.sequence = place.sequence;
    parts->attestation.audit_prev = place.audit_prev;
    JB_TRY(jb_bundle_seal(parts->arena, parts->unit, parts->attestation, parts->receipt, signer,
                          bundle, attestation_id, err));
    parts->run->bundle = *bundle;
    parts->run->attestation_id = *attestation_id;
    return JB_OK;
}

/* §7.6. The report binds the receipt, so that is fixed first. */
static jb_status attach_report(sealing *parts, const jb_signer *signer, const uint8_t *challenge,
                               const jb_witness *witness, jb_error *err)
{
    jb_arena *arena = parts->arena;
    jb_host_id steward = jb_host_id_of(&signer->key);
    jb_witness_request request = { parts->unit, .outcome = parts->attestation.outcome,
                                   .challenge = challenge };
    jb_tee_evidence evidence = { 0 };
    parts->receipt.io = parts->attestation.io;
    JB_TRY(jb_id_of_json(arena, parts->unit, &parts->receipt.unit_id, err));
    JB_TRY(jb_receipt_encode(arena, &parts->receipt, &steward, &request.receipt, err));
    JB_TRY_IN(witness->report(witness->context, arena, &request, &evidence, err), err,
              "the guest gave no report");
    JB_TRY_IN(jb_binding_accept(arena, &request, &evidence, &witness->expect,
                                &parts->attestation.tee, err),
              err, "the guest's report is refused");
    return JB_OK;
}

/* §7.7. Sealing refuses a claim that the observations refute. */
static void attach_locality(sealing *parts, const jb_signer *signer, const jb_sovereign *sovereign)
{
    jb_attestation *a = &parts->attestation;
    a->chained = true;
    a->locality = sovereign->locality;
    a->locality_evidence =
        jb_sovereign_ask(parts->arena, sovereign, signer,
                         jb_anchor_challenge(a->tee.evidence.report), &parts->run->notes);
}

/* All that may be slow happens here, while other runs are free to use the log. */
static jb_status gather(sealing *parts, const jb_plan *plan, const uint8_t *challenge,
                        const jb_witness *witness, jb_store *store, jb_error *err)
{
    const jb_signer *signer = NULL;
    JB_TRY(jb_store_reserve(store, &parts->receipt.sequence, err));
    JB_TRY(jb_store_signer(store, &signer, err));
    JB_TRY(attach_report(parts, signer, challenge, witness, err));
    if (plan->sovereign)
        attach_locality(parts, signer, plan->sovereign);
    return jb_arena_check(parts->arena, err);
}

static jb_status make_nonce(const uint8_t *challenge, jb_nonce *nonce, jb_error *err)
{
    nonce->len = challenge ? JB_CHALLENGE_BYTES : JB_NONCE_BYTES;
    if (challenge)
        memcpy(nonce->bytes, challenge, nonce->len);
    else if (getrandom(nonce->bytes, nonce->len, 0) != (ssize_t)nonce->len)
        return jb_fail_errno(err, "cannot draw a nonce");
    return JB_OK;
}

static jb_json *usage_json(jb_arena *arena, const jb_run *run)
{
    const jb_usage *usage = &run->usage;
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, "cpu_us", jb_json_uint(arena, usage->cpu_us));
    if (run->fuelled)
        jb_json_put(object, "fuel", jb_json_uint(arena, run->fuel));
    jb_json_put(object, "peak_memory_bytes", jb_json_uint(arena, usage->peak_memory_bytes));
    jb_json_put(object, "wall_us", jb_json_uint(arena, usage->wall_us));
    return object;
}

static jb_json *energy_json(jb_arena *arena, const jb_reading *reading)
{
    jb_json *list = jb_json_array(arena);
    for (size_t i = 0; i < reading->count; i++)
        jb_json_put(jb_json_append(list, jb_device_energy_json(arena, &reading->energy[i])),
                    "method", jb_json_text(arena, reading->method[i]));
    return list;
}

jb_status jb_evidence_record(jb_arena *arena, const jb_plan *plan, const uint8_t *challenge,
                             const jb_witness *witness, jb_store *store, jb_run *run, jb_error *err)
{
    const jb_reading *reading = &run->reading;
    sealing parts = {
        .arena = arena,
        .unit = jb_unit_json(arena, &plan->admitted->unit),
        .attestation = {
            .tier = run->applied.tier, /* sealing refuses grants that ask for another */
            .device_count = reading->count,
            .outcome = run->outcome,
            .started_at_us = run->started_at_us,
            .finished_at_us = run->started_at_us + run->usage.wall_us,
            .mechanism = run->enforcement.mechanism,
            .io = run->io,
            .probes = run->probes,
            .journalled = run->journalled,
            .journal_root = run->journal_root,
            .idle_uj = run->idle_uj,
        },
        .receipt = { .tier = run->applied.tier, .device_count = reading->count },
        .run = run,
    };
    memcpy(parts.attestation.devices, reading->identity, sizeof reading->identity);
    memcpy(parts.receipt.devices, reading->energy, sizeof reading->energy);
    JB_TRY(make_nonce(challenge, &parts.receipt.nonce, err));
    jb_run_details details = {
        .profile = run->enforcement.profile,
        .egress = run->enforcement.egress,
        .usage = usage_json(arena, run),
        .energy = energy_json(arena, reading),
        .denials = jb_denials_json(arena, &run->denials),
    };
    JB_TRY(jb_arena_check(arena, err));
    /* Without a witness, sealing refuses such a tier. */
    if (run->applied.tier >= JB_S6 && witness)
        JB_TRY(gather(&parts, plan, challenge, witness, store, err));
    return jb_store_record(store, parts.receipt.sequence, seal, &parts, &details, err);
}

static void append_notes(jb_arena *arena, jb_json *list, const jb_strings *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        jb_json_append(list, jb_json_text(arena, jb_text_printable_in(arena, notes->items[i])));
}

jb_json *jb_report_json(jb_arena *arena, const jb_plan *plan, const jb_run *run)
{
    jb_json *report = jb_json_object(arena);
    jb_json_put(report, "outcome", jb_outcome_json(arena, &run->outcome));
    jb_json_put(report, "tier", jb_json_text(arena, jb_tier_names[plan->admitted->tier]));
    jb_json_put(report, "attestation_id", jb_id_json(arena, run->attestation_id));
    jb_json_put(report, "bundle", jb_json_raw(arena, run->bundle));
    jb_json_put(report, "usage", usage_json(arena, run));
    jb_json_put(report, "energy", energy_json(arena, &run->reading));
    jb_json_put(report, "denials", jb_denials_json(arena, &run->denials));
    if (run->notes.count || run->injection_notes.count) {
        jb_json *notes = jb_json_put(report, "notes", jb_json_array(arena));
        append_notes(arena, notes, &run->notes);
        append_notes(arena, notes, &run->injection_notes);
    }
    return report;
}
