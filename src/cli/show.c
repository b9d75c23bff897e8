#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/print.h"
#include "cli/trust.h"
#include "cli/usage.h"
#include "codec/encoding.h"
#include "codec/json_peek.h"

enum { JSON, BUNDLE };
static const jb_option options[] = {
    [JSON] = { "--json", NULL, "Print the log's whole record" },
    [BUNDLE] = { "--bundle", NULL, "Print only the bundle, to be verified elsewhere" },
};

static const jb_syntax syntax = {
    .usage = "show ID [--json | --bundle]",
    .about = "Verifies a logged run and prints it. ID is `last`, or the start of the run's id.",
    .example = "  joulebox show last\n"
               "  joulebox show b3:Qm3x --bundle > run.json",
    .options = options,
    .option_count = JB_COUNT(options),
};

#define ROW(label, format, ...) jb_print("%-12s" format, label, __VA_ARGS__)

static void print_id(const char *label, jb_id id)
{
    jb_id_text formatted = jb_id_format(id);
    ROW(label, "%s", formatted.text);
}

static void print_list(const char *label, const jb_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        ROW(i ? "" : label, "%s", list->items[i]);
}

static void print_result(jb_arena *arena, const jb_claims *claims)
{
    const jb_attestation *a = &claims->attestation;
    print_id("run", claims->attestation_id);
    ROW("command", "%s", jb_claims_command_text(arena, claims));
    ROW("outcome", "%s at %s%s", jb_outcome_text(arena, &a->outcome), jb_tier_names[a->tier],
        a->outcome.breach == JB_BREACH_TAMPER ? "; tamper makes the bundle invalid" : "");
    ROW("started", "%s UTC", jb_claims_start_text(arena, claims));
    ROW("took", "%s", jb_duration_text(arena, a->finished_at_us - a->started_at_us));
    for (size_t i = 0; i < claims->receipt.device_count; i++) {
        const jb_device_energy *used = &claims->receipt.devices[i];
        ROW("energy", "%s estimated (%s) on %s: %s",
            jb_energy_text(arena, used->energy.estimated_uj), jb_provenance_names[used->provenance],
            jb_device_class_names[used->class], a->devices[i].model);
        if (used->energy.measured)
            ROW("", "%s measured%s", jb_energy_text(arena, used->energy.measured_uj),
                a->devices[i].shared ? ", on a counter shared with other work" : "");
    }
    for (unsigned i = 0; i < JB_PROBES; i++)
        if (a->probes & 1U << i)
            ROW("probed", "%s", jb_probe_names[i]);
}

static void print_ids(const jb_claims *claims)
{
    const jb_attestation *a = &claims->attestation;
    print_id("unit", a->unit_id);
    print_id("image", a->image_id);
    if (claims->unit.inputs)
        JB_JSON_EACH(input, claims->unit.inputs)
            ROW("input", "%s  %s", (const char *)input->text.data, (const char *)input->key.data);
    if (a->io.kind != JB_IO_NONE)
        print_id(a->io.kind == JB_IO_MERGED ? "output" : "stdout", a->io.stdout_id);
    if (a->io.kind == JB_IO_APART)
        print_id("stderr", a->io.stderr_id);
    if (a->mechanism.runtime) {
        ROW("runtime", "%s", a->mechanism.runtime);
        print_id("profile", a->mechanism.profile_id);
    }
    print_id("grants", a->grants_id);
}

static void print_high_tiers(jb_arena *arena, const jb_claims *claims)
{
    const jb_attestation *a = &claims->attestation;
    const jb_locality *locality = &a->locality;
    if (a->tier < JB_S6)
        return;
    ROW("report", "%s, %s", jb_tee_kind_names[a->tee.evidence.kind],
        a->tee.evidence.kind == JB_TEE_SOFTWARE ? "a stand-in that no hardware vouches for"
                                                : "as the host recorded it; `verify` checks it");
    ROW("measurement", "%s", jb_hex(arena, a->tee.measurement));
    if (a->tee.tcb.len)
        ROW("tcb", "%s", jb_hex(arena, a->tee.tcb));
    if (a->tee.challenge)
        ROW("challenge", "%s", jb_hex(arena, jb_bytes_of(a->tee.challenge, JB_CHALLENGE_BYTES)));
    if (a->tier < JB_S7)
        return;
    ROW("locality", "claimed to be %s, under %s%s%s", locality->region, locality->jurisdiction,
        locality->positioned ? ", at " : "",
        locality->positioned ? jb_position_text(arena, locality->position) : "");
    ROW("observed", "by %zu anchor%s%s", claims->locality.observations,
        claims->locality.observations == 1 ? "" : "s",
        claims->locality.observations ? "; `verify --anchor` gives the verdict" : "");
    print_id("audit prev", a->audit_prev);
}

static void print_grants(jb_arena *arena, const jb_grants *grants)
{
    ROW("limits", "%s of memory, %s of CPU time, %s",
        jb_size_text(arena, grants->compute.memory_bytes),
        jb_duration_text(arena, grants->compute.cpu_time_ms * 1000),
        jb_energy_text(arena, grants->compute.energy_budget_uj));
    if (grants->compute.wall_time_ms)
        ROW("timeout", "%s", jb_duration_text(arena, grants->compute.wall_time_ms * 1000));
    print_list("read", &grants->storage.read);
    print_list("write", &grants->storage.write);
    print_list("delete", &grants->storage.delete);
    print_list("deny", &grants->storage.deny);
    print_list("deny write", &grants->storage.deny_write);
    print_list("network", &grants->network.outbound);
    if (grants->browser.enabled)
        print_list("browser", &grants->browser.origins);
}

static const char *text_in(const jb_json *object, const char *key)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == JB_JSON_TEXT ? (const char *)value->text.data : "?";
}

/* No signature covers these, so they may have any shape. */
static void print_unsigned(jb_arena *arena, const jb_run_details *details)
{
    if (!details->usage && !details->denials)
        return;
    jb_print("%s", "");
    jb_print("Logged beside the bundle, and not signed:");
    if (details->usage)
        ROW("used", "%s of CPU time, at most %s of memory",
            jb_duration_text(arena, jb_json_peek_uint(details->usage, "cpu_us")),
            jb_size_text(arena, jb_json_peek_uint(details->usage, "peak_memory_bytes")));
    if (details->denials && details->denials->kind == JB_JSON_ARRAY)
        JB_JSON_EACH(denial, details->denials)
            ROW("denied", "%s %s", text_in(denial, "resource"), text_in(denial, "target"));
}

static jb_status print_run(jb_arena *arena, const jb_record *record, const jb_trust *trust,
                           jb_error *err)
{
    const jb_claims *claims = record->claims;
    print_result(arena, claims);
    ROW("signed by", "%s, as run number %" PRIu64, jb_trust_signer_text(arena, trust, claims),
        claims->receipt.sequence);
    print_ids(claims);
    const jb_json *unit = jb_json_get(record->bundle, "unit");
    if (jb_json_get(unit, "environment"))
        ROW("environment", "%s", text_in(unit, "environment"));
    print_high_tiers(arena, claims);
    print_grants(arena, &claims->unit.grants);
    print_unsigned(arena, &record->details);
    return jb_arena_check(arena, err);
}

/* A file gets the canonical bytes. They could steer a terminal, which gets the escaped form. */
static jb_status print_bundle(jb_arena *arena, const jb_json *bundle, jb_error *err)
{
    if (isatty(STDOUT_FILENO))
        return jb_print_json(arena, bundle, err);
    jb_bytes canonical = { 0 };
    JB_TRY(jb_jcs(arena, bundle, &canonical, err));
    fwrite(canonical.data, 1, canonical.len, stdout);
    putchar('\n');
    return JB_OK;
}

static jb_status show(jb_arena *arena, const jb_args *args, jb_error *err)
{
    jb_trust trust;
    jb_bytes line = { 0 };
    jb_record record;
    JB_TRY(jb_trust_load(arena, &trust, err));
    JB_TRY(jb_history_find(arena, args->words.items[0], &line, err));
    jb_expect expect = { .keys = trust.keys.items, .key_count = trust.keys.count, .history = true };
    if (jb_record_verify(arena, line, &expect, &record, err) != JB_OK) {
        jb_trust_add_remedy(&trust, err);
        return jb_error_prefix(err, "invalid, and so not shown");
    }
    if (jb_usage_has(args, BUNDLE))
        return print_bundle(arena, record.bundle, err);
    if (jb_usage_has(args, JSON))
        return jb_print_json(arena, record.json, err);
    return print_run(arena, &record, &trust, err);
}

int jb_command_show(jb_arena *arena, char *const *argv)
{
    return jb_usage_run(arena, &syntax, argv, show);
}
