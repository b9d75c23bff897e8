#include "core/attestation.h"

const char *const jb_probe_names[] = { "energy_interface", "hardware_enumeration", "root_walk" };

const char *jb_attestation_profile(const jb_attestation *attestation)
{
    return attestation->mechanism.runtime ? "sandbox.attestation/2" : "sandbox.attestation/1";
}

static jb_status check_mechanism(const jb_attestation *attestation, jb_error *err)
{
    const char *runtime = attestation->mechanism.runtime;
    if (!runtime)
        return JB_OK;
    if (attestation->tier == JB_S0)
        return jb_fail(err, JB_E_DENIED, "S0 has no boundary, so it has no mechanism (§7.9)");
    const char *slash = strrchr(runtime, '/');
    if (!slash || slash == runtime || slash[1] == '\0')
        return jb_fail(err, JB_E_DENIED, "the mechanism's runtime must be name/version (§7.9)");
    return JB_OK;
}

static jb_status check_tee(const jb_attestation *attestation, jb_error *err)
{
    const jb_tee_evidence *evidence = &attestation->tee.evidence;
    if (attestation->tier < JB_S6)
        return evidence->kind ? jb_fail(err, JB_E_DENIED, "tee: must be absent below S6 (§7.1)")
                              : JB_OK;
    if (!evidence->kind)
        return jb_fail(err, JB_E_DENIED, "%s needs TEE evidence, and there is none (§7.6)",
                       jb_tier_names[attestation->tier]);
    if (!evidence->report.len)
        return jb_fail(err, JB_E_DENIED,
                       "tee: without its report, it is only the host's word (§7.6)");
    return jb_tee_check_kind(evidence->kind, err);
}

static jb_status check_sovereignty(const jb_attestation *a, jb_error *err)
{
    if (a->tier < JB_S7 && (a->locality.region || a->locality_evidence || a->chained))
        return jb_fail(err, JB_E_DENIED, "locality and audit_prev must be absent below S7 (§7.7)");
    if (a->tier == JB_S7 && !a->locality.region)
        return jb_fail(err, JB_E_DENIED, "S7 needs a locality, and there is none (§7.7)");
    if (a->tier == JB_S7 && !a->chained)
        return jb_fail(err, JB_E_DENIED, "S7 needs audit_prev, and there is none (§7.7)");
    return JB_OK;
}

jb_status jb_attestation_check(const jb_attestation *attestation, jb_error *err)
{
    JB_TRY(check_tee(attestation, err));
    JB_TRY(check_sovereignty(attestation, err));
    if (attestation->finished_at_us < attestation->started_at_us)
        return jb_fail(err, JB_E_DENIED, "the run finishes before it starts (§7.1)");
    JB_TRY(jb_outcome_check(&attestation->outcome, err));
    for (size_t i = 0; i < attestation->device_count; i++) {
        const jb_device_identity *device = &attestation->devices[i];
        if (!device->model || !*device->model || !device->driver || !*device->driver)
            return jb_fail(err, JB_E_DENIED, "each device needs its model and driver (§7.2)");
    }
    return check_mechanism(attestation, err);
}

static jb_json *devices_json(jb_arena *arena, const jb_attestation *attestation)
{
    jb_json *array = jb_json_array(arena);
    for (size_t i = 0; i < attestation->device_count; i++) {
        const jb_device_identity *device = &attestation->devices[i];
        jb_json *object = jb_json_append(array, jb_json_object(arena));
        jb_json_put(object, "class", jb_json_text(arena, jb_device_class_names[device->class]));
        jb_json_put(object, "driver", jb_json_text(arena, device->driver));
        jb_json_put(object, "model", jb_json_text(arena, device->model));
        if (device->shared)
            jb_json_put(object, "shared", jb_json_bool(arena, true));
    }
    return array;
}

static jb_json *io_json(jb_arena *arena, const jb_io *io)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, io->kind == JB_IO_MERGED ? "merged" : "stdout",
                jb_id_json(arena, io->stdout_id));
    if (io->kind == JB_IO_APART)
        jb_json_put(object, "stderr", jb_id_json(arena, io->stderr_id));
    return object;
}

jb_json *jb_mechanism_json(jb_arena *arena, const jb_mechanism *mechanism)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, "profile_id", jb_id_json(arena, mechanism->profile_id));
    jb_json_put(object, "runtime", jb_json_text(arena, mechanism->runtime));
    return object;
}

jb_json *jb_attestation_json(jb_arena *arena, const jb_attestation *attestation)
{
    jb_json *core = jb_json_object(arena);
    if (attestation->chained)
        jb_json_put(core, "audit_prev", jb_id_json(arena, attestation->audit_prev));
    jb_json_put(core, "devices", devices_json(arena, attestation));
    jb_json_put(core, "finished_at_us", jb_json_uint(arena, attestation->finished_at_us));
    jb_json_put(core, "grants_id", jb_id_json(arena, attestation->grants_id));
    jb_json_put(core, "host_id", jb_json_text(arena, attestation->host_id));
    if (attestation->idle_uj)
        jb_json_put(core, "idle_uj", jb_json_uint(arena, attestation->idle_uj));
    jb_json_put(core, "image_id", jb_id_json(arena, attestation->image_id));
    if (attestation->io.kind != JB_IO_NONE)
        jb_json_put(core, "io", io_json(arena, &attestation->io));
    if (attestation->journalled)
        jb_json_put(core, "journal_root", jb_id_json(arena, attestation->journal_root));
    if (attestation->locality.region)
        jb_json_put(core, "locality", jb_locality_json(arena, &attestation->locality));
    if (attestation->locality_evidence)
        jb_json_put(core, "locality_evidence",
                    jb_json_alias(arena, attestation->locality_evidence));
    if (attestation->mechanism.runtime)
        jb_json_put(core, "mechanism", jb_mechanism_json(arena, &attestation->mechanism));
    jb_json_put(core, "outcome", jb_outcome_json(arena, &attestation->outcome));
    if (attestation->probes)
        jb_json_put(core, "probes",
                    jb_json_chosen(arena, jb_probe_names, JB_PROBES, attestation->probes));
    jb_json_put(core, "profile", jb_json_text(arena, jb_attestation_profile(attestation)));
    jb_json_put(core, "receipt_id", jb_id_json(arena, attestation->receipt_id));
    jb_json_put(core, "started_at_us", jb_json_uint(arena, attestation->started_at_us));
    if (attestation->tee.evidence.kind)
        jb_json_put(core, "tee", jb_tee_json(arena, &attestation->tee));
    jb_json_put(core, "tier", jb_json_text(arena, jb_tier_names[attestation->tier]));
    jb_json_put(core, "unit_id", jb_id_json(arena, attestation->unit_id));
    return core;
}
