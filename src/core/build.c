#include "core/build.h"

#include <inttypes.h>

#include "base/append.h"
#include "base/path.h"
#include "codec/encoding.h"
#include "codec/json_shape.h"
#include "core/signed.h"

#define WORKSPACE "/workspace"

static jb_status read_workspace(const jb_json *bundle, jb_built_step *step, jb_error *err)
{
    const jb_json *entrypoint = jb_json_get(jb_json_get(bundle, "unit"), "entrypoint");
    const jb_json *cwd = jb_json_get(entrypoint, "cwd");
    const jb_json *mount = jb_json_get(jb_json_get(entrypoint, "mounts"), WORKSPACE);
    const char *start = cwd->kind == JB_JSON_TEXT ? (const char *)cwd->text.data : "";
    step->folder = start;
    if (mount)
        JB_TRY(jb_json_read_text(mount, &step->folder, err));
    const jb_json *input = jb_json_get(step->claims->unit.inputs, step->folder);
    if (!input || (mount ? strcmp(start, WORKSPACE) != 0 : !jb_path_within(start, WORKSPACE)))
        return jb_fail(err, JB_E_DENIED, "it did not start in a " WORKSPACE " that it attests");
    return jb_id_read(input, &step->workspace_id, err);
}

static jb_status check_order(const jb_built_step *before, const jb_built_step *step, jb_error *err)
{
    if (before->claims->attestation.outcome.kind != JB_COMPLETED)
        return jb_fail(err, JB_E_DENIED, "it follows a step that did not complete (§12)");
    if (step->claims->receipt.sequence <= before->claims->receipt.sequence)
        return jb_fail(err, JB_E_DENIED, "it did not run after the step before it (§6.1)");
    if (strcmp(step->folder, before->folder) != 0)
        return jb_fail(err, JB_E_DENIED, "it ran in another workspace than the step before it");
    return JB_OK;
}

jb_status jb_build_add_step(jb_arena *arena, jb_build *build, const char *name,
                            const jb_json *bundle, const jb_expect *expect, jb_error *err)
{
    const jb_verified *verified = NULL;
    JB_TRY(jb_verify_json(arena, bundle, expect, &verified, err));
    jb_built_step step = { .name = name, .bundle = bundle, .claims = jb_verified_claims(verified) };
    JB_TRY(read_workspace(bundle, &step, err));
    if (build->count)
        JB_TRY(check_order(&build->steps[build->count - 1], &step, err));
    jb_json *image = jb_json_object(arena);
    jb_json_put(image, "argv", jb_json_alias(arena, step.claims->unit.argv));
    jb_json_put(image, "program", jb_id_json(arena, step.claims->unit.image_id));
    jb_json_put(image, "workspace", jb_id_json(arena, step.workspace_id));
    JB_TRY(jb_id_of_json(arena, image, &step.image_id, err));
    JB_APPEND(arena, build->steps, build->count, step);
    return jb_arena_check(arena, err);
}

static bool last_step_completed(const jb_build *build)
{
    return build->count &&
           build->steps[build->count - 1].claims->attestation.outcome.kind == JB_COMPLETED;
}

bool jb_build_completed(const jb_build *build)
{
    return !build->stopped && last_step_completed(build);
}

static jb_status check(const jb_build *build, jb_error *err)
{
    if (build->count == 0 || build->count > build->planned_steps)
        return jb_fail(err, JB_E_DENIED, "it records no step, or more than were planned (§12)");
    if (jb_build_completed(build) && build->count < build->planned_steps)
        return jb_fail(err, JB_E_DENIED, "it lacks steps that were planned, and does not say why");
    if (!build->after_known && !build->stopped)
        return jb_fail(err, JB_E_DENIED, "it lacks the workspace's last id, and does not say why");
    if (build->output_count && !jb_build_completed(build))
        return jb_fail(err, JB_E_DENIED, "it has outputs, but did not complete");
    return JB_OK;
}

/* Finds the identity of §12 and the totals. A thousand sums of 53 bits cannot wrap. */
static jb_status derive(jb_build *build, jb_error *err)
{
    JB_TRY(check(build, err));
    blake3_hasher identity;
    blake3_hasher_init(&identity);
    jb_hash(&identity, jb_str(build->intent));
    build->total = (jb_energy){ .measured = true };
    for (const jb_built_step *step = build->steps; step < build->steps + build->count; step++) {
        jb_hash_id(&identity, step->image_id);
        build->total.estimated_uj += step->claims->total.estimated_uj;
        build->total.measured_uj += step->claims->total.measured_uj;
        build->total.measured = build->total.measured && step->claims->total.measured;
    }
    build->link.build_id = jb_id_finish(&identity);
    build->link.number = build->prev.number + 1;
    return JB_OK;
}

static jb_json *cost_json(jb_arena *arena, const jb_energy *energy, uint64_t wall_us)
{
    jb_json *json = jb_json_object(arena);
    jb_json_put(json, "estimated_uj", jb_json_uint(arena, energy->estimated_uj));
    if (energy->measured)
        jb_json_put(json, "measured_uj", jb_json_uint(arena, energy->measured_uj));
    jb_json_put(json, "wall_us", jb_json_uint(arena, wall_us));
    return json;
}

static uint64_t wall_us_of(const jb_built_step *step)
{
    const jb_attestation *attestation = &step->claims->attestation;
    return jb_left(attestation->finished_at_us, attestation->started_at_us);
}

static jb_json *step_json(jb_arena *arena, const jb_built_step *step, bool whole)
{
    const jb_attestation *attestation = &step->claims->attestation;
    jb_json *json = cost_json(arena, &step->claims->total, wall_us_of(step));
    jb_json_put(json, "attestation_id", jb_id_json(arena, step->claims->attestation_id));
    if (whole)
        jb_json_put(json, "bundle", jb_json_alias(arena, step->bundle));
    jb_json_put(json, "image_id", jb_id_json(arena, step->image_id));
    if (step->name)
        jb_json_put(json, "name", jb_json_text(arena, step->name));
    jb_json_put(json, "outcome", jb_outcome_json(arena, &attestation->outcome));
    jb_json_put(json, "tier", jb_json_text(arena, jb_tier_names[attestation->tier]));
    jb_json_put(json, "unit_id", jb_id_json(arena, attestation->unit_id));
    jb_json_put(json, "workspace_id", jb_id_json(arena, step->workspace_id));
    return json;
}

static jb_json *outputs_json(jb_arena *arena, const jb_build *build)
{
    jb_json *json = jb_json_object(arena);
    for (size_t i = 0; i < build->output_count; i++) {
        const jb_build_output *output = &build->outputs[i];
        jb_json *entry = jb_json_put(json, output->path, jb_json_object(arena));
        const char *sha256 = jb_hex(arena, jb_bytes_of(output->sha256, JB_SHA256_BYTES));
        jb_json_put(entry, "id", jb_id_json(arena, output->id));
        jb_json_put(entry, "sha256_hex", jb_json_text(arena, sha256));
    }
    return json;
}

static jb_json *core_json(jb_arena *arena, const jb_build *build, bool whole)
{
    jb_json *core = jb_json_object(arena);
    jb_json_put(core, "build_id", jb_id_json(arena, build->link.build_id));
    jb_json_put(core, "host_id", jb_host_id_json(arena, &build->key));
    jb_json_put(core, "intent", jb_json_text(arena, build->intent));
    jb_json_put(core, "number", jb_json_uint(arena, build->link.number));
    const char *outcome = build->stopped ? "Stopped" : "Failed";
    jb_json_put(core, "outcome",
                jb_json_text(arena, jb_build_completed(build) ? "Completed" : outcome));
    if (build->output_count)
        jb_json_put(core, "outputs", outputs_json(arena, build));
    jb_json_put(core, "planned_steps", jb_json_uint(arena, build->planned_steps));
    if (build->prev.number) {
        jb_json_put(core, "prev", jb_id_json(arena, build->prev.build_id));
        jb_json_put(core, "prev_receipt_id", jb_id_json(arena, build->prev.receipt_id));
    }
    jb_json_put(core, "profile", jb_json_text(arena, JB_BUILD_PROFILE));
    jb_json *steps = jb_json_put(core, "steps", jb_json_array(arena));
    uint64_t wall_us = 0;
    for (size_t i = 0; i < build->count; i++) {
        jb_json_append(steps, step_json(arena, &build->steps[i], whole));
        wall_us += wall_us_of(&build->steps[i]);
    }
    if (build->stopped)
        jb_json_put(core, "stopped", jb_json_text(arena, build->stopped));
    jb_json_put(core, "total", cost_json(arena, &build->total, wall_us));
    jb_json *workspace = jb_json_put(core, "workspace", jb_json_object(arena));
    jb_json_put(workspace, "before", jb_id_json(arena, build->steps[0].workspace_id));
    if (build->after_known)
        jb_json_put(workspace, "after", jb_id_json(arena, build->after_id));
    return core;
}

jb_json *jb_build_summary_json(jb_arena *arena, const jb_build *build)
{
    jb_json *json = core_json(arena, build, false);
    jb_json_put(json, "receipt_id", jb_id_json(arena, build->link.receipt_id));
    return json;
}

jb_status jb_build_core(jb_arena *arena, jb_build *build, const jb_json **out, jb_error *err)
{
    JB_TRY(derive(build, err));
    *out = core_json(arena, build, true);
    return jb_arena_check(arena, err);
}

jb_status jb_build_seal(jb_arena *arena, jb_build *build, const jb_signer *signer, jb_error *err)
{
    jb_json *receipt = NULL;
    build->key = signer->key;
    const jb_json *core = NULL;
    JB_TRY(jb_build_core(arena, build, &core, err));
    JB_TRY(jb_signed_seal(arena, core, signer, &receipt, &build->link.receipt_id, err));
    jb_json_put(receipt, "core",
                jb_json_alias(arena, core)); /* as values, to be read or indented */
    build->receipt = receipt;
    return jb_arena_check(arena, err);
}

jb_status jb_build_follows(const jb_build *build, const jb_build_link *prev, jb_error *err)
{
    if (build->prev.number != prev->number)
        return jb_fail(err, JB_E_DENIED,
                       "it is build %" PRIu64 ", where build %" PRIu64 " belongs (§12)",
                       build->link.number, prev->number + 1);
    if (!jb_id_equal(build->prev.build_id, prev->build_id) ||
        !jb_id_equal(build->prev.receipt_id, prev->receipt_id))
        return jb_fail(err, JB_E_DENIED, "it follows another build than the one before it (§12)");
    return JB_OK;
}
