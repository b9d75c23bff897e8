/* joulebox plan: the grants that a run would get, and whether this host could enforce them. */
#include <inttypes.h>

#include "base/number.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "codec/encoding.h"
#include "supervisor/confidential.h"
#include "supervisor/parley.h"

/* `admitted` is NULL when there is no program, or when it would be refused. */
typedef struct {
    jb_grants grants;
    jb_id grants_id;
    const jb_admitted *admitted;
    jb_enforcement enforcement; /* zeroed unless this host built the jail */
    const char *measurement;    /* in hex, from S6 up */
} forecast;

static jb_status try_plan(jb_arena *arena, const jb_run_options *options, forecast *out,
                          jb_error *err)
{
    jb_plan plan;
    JB_TRY(jb_plan_make(arena, &options->request, &plan, err));
    out->admitted = plan.admitted;
    if (plan.parley)
        out->measurement = jb_hex(arena, plan.parley->confidential->expect.policy.measurement);
    return jb_plan_try(arena, &plan, &out->enforcement, err);
}

static jb_status print_json(jb_arena *arena, const forecast *seen, jb_error *err)
{
    jb_json *root = jb_json_object(arena);
    jb_json_put(root, "grants", jb_grants_json(arena, &seen->grants));
    jb_json_put(root, "grants_id", jb_id_json(arena, seen->grants_id));
    jb_json_put(root, "tier",
                jb_json_text(arena, jb_tier_names[jb_grants_tier(&seen->grants, NULL)]));
    if (seen->enforcement.profile) {
        jb_json_put(root, "profile", jb_json_alias(arena, seen->enforcement.profile));
        jb_json_put(root, "mechanism", jb_mechanism_json(arena, &seen->enforcement.mechanism));
    }
    if (seen->measurement)
        jb_json_put(root, "measurement_hex", jb_json_text(arena, seen->measurement));
    return jb_print_json(arena, root, err);
}

static void print_row(const char *label, const char *text)
{
    jb_print("%-13s%s", label, text);
}

/* `otherwise` stands for an empty list; without it the row is left out. */
static void print_list(const char *label, const jb_strings *list, const char *otherwise)
{
    if (!list->count && otherwise)
        print_row(label, otherwise);
    for (size_t i = 0; i < list->count; i++)
        print_row(i ? "" : label, list->items[i]);
}

/* The names whose flags are set, as one row. */
static void print_flags(jb_arena *arena, const char *label, const char *const *names, size_t count,
                        unsigned flags)
{
    jb_buffer text = jb_buffer_in(arena);
    for (size_t i = 0; i < count; i++) {
        if (!(flags & 1U << i))
            continue;
        jb_buffer_add_text(&text, text.len ? ", " : "");
        jb_buffer_add_text(&text, names[i]);
    }
    print_row(label, text.len ? jb_buffer_text(&text) : "none");
}

static void print_limit(const char *label, uint64_t value, const char *text)
{
    print_row(label, value == JB_INTEGER_MAX ? "max" : text);
}

static void print_compute(jb_arena *arena, const jb_grants *grants)
{
    uint64_t memory_bytes = grants->compute.memory_bytes;
    uint64_t cpu_ms = grants->compute.cpu_time_ms;
    uint64_t wall_ms = grants->compute.wall_time_ms;
    uint64_t energy_uj = grants->compute.energy_budget_uj;
    print_flags(arena, "devices", jb_device_class_names, JB_DEVICE_CLASSES,
                grants->compute.devices);
    print_limit("memory", memory_bytes, jb_size_text(arena, memory_bytes));
    print_limit("CPU time", cpu_ms, jb_duration_text(arena, cpu_ms * 1000));
    print_limit("wall time", wall_ms,
                wall_ms ? jb_duration_text(arena, wall_ms * 1000) : "no limit");
    print_limit("energy", energy_uj, jb_energy_text(arena, energy_uj));
    print_row("processes", jb_arena_format(arena, "%" PRIu64, grants->process.max_processes));
}

static void print_storage(jb_arena *arena, const jb_grants *grants)
{
    print_list("read", &grants->storage.read, "nothing");
    print_list("write", &grants->storage.write, "nothing");
    print_list("delete", &grants->storage.delete, "nothing");
    print_list("deny", &grants->storage.deny, NULL);
    print_list("deny write", &grants->storage.deny_write, NULL);
    if (grants->storage.max_iops)
        print_row("operations", jb_arena_format(arena, "%" PRIu64 "/s", grants->storage.max_iops));
    if (grants->storage.max_read_bps)
        print_row("read rate", jb_arena_format(arena, "%s/s",
                                               jb_size_text(arena, grants->storage.max_read_bps)));
}

static void print_network(jb_arena *arena, const jb_grants *grants)
{
    const jb_ports *ports = &grants->network.inbound_ports;
    jb_strings inbound = { 0 };
    for (size_t i = 0; i < ports->count; i++)
        jb_strings_add(arena, &inbound, jb_arena_format(arena, "port %u", ports->items[i]));
    print_list("outbound", &grants->network.outbound, "nothing");
    if (grants->network.inbound)
        print_list("inbound", &inbound, "allowed");
    print_list("credentials", &grants->network.credentials.ids, NULL);
}

static void print_services(jb_arena *arena, const jb_grants *grants)
{
    static const char *const host[] = { "logging", "clock", "random", "inference" };
    if (!grants->process.exec || !grants->process.allow_hashes.count)
        print_list("exec", grants->process.exec ? &grants->process.programs : &(jb_strings){ 0 },
                   "nothing");
    else
        print_list("exec", &grants->process.allow_hashes, NULL);
    print_list("deny exec", &grants->process.deny_hashes, NULL);
    print_flags(arena, "host", host, JB_COUNT(host),
                (unsigned)(grants->host.logging | grants->host.clock << 1 |
                           grants->host.random << 2 | grants->host.inference << 3));
    if (grants->kv.read)
        print_list("kv read", &grants->kv.prefixes, "nothing");
    if (grants->kv.write)
        print_list("kv write", &grants->kv.prefixes, "nothing");
    if (grants->browser.enabled)
        print_list("browser", &grants->browser.origins, "no origin");
    if (grants->display.enabled)
        print_row("display", jb_arena_format(arena, "%" PRIu64 "x%" PRIu64 "%s",
                                             grants->display.max_width, grants->display.max_height,
                                             grants->display.vnc ? ", over VNC" : ""));
}

static void print_unit(jb_arena *arena, const jb_admitted *admitted)
{
    const jb_unit *unit = &admitted->unit;
    print_row("program", admitted->program);
    print_row("image", jb_id_format(unit->image_id).text);
    if (admitted->tree) {
        print_row("environment", jb_id_format(admitted->tree->manifest_id).text);
        print_row("", admitted->tree->digest);
    }
    print_row("starts in", unit->cwd);
    print_list("set", &unit->env, NULL);
    print_list("passed", &unit->passed, NULL);
    for (size_t i = 0; i < unit->input_count; i++)
        print_row(i ? "" : "inputs",
                  jb_arena_format(arena, "%s %s", jb_id_format(unit->inputs[i].id).text,
                                  unit->inputs[i].path));
}

static void print_text(jb_arena *arena, const forecast *seen)
{
    const char *why = NULL;
    const char *tier = jb_tier_names[jb_grants_tier(&seen->grants, &why)];
    print_row("tier", jb_arena_format(arena, "%s (set by %s)", tier, why));
    print_row("grants", jb_id_format(seen->grants_id).text);
    print_compute(arena, &seen->grants);
    print_storage(arena, &seen->grants);
    print_network(arena, &seen->grants);
    print_services(arena, &seen->grants);
    if (seen->admitted)
        print_unit(arena, seen->admitted);
    if (seen->enforcement.profile)
        print_row("profile", jb_id_format(seen->enforcement.mechanism.profile_id).text);
    if (seen->measurement)
        print_row("measurement", seen->measurement);
}

static jb_status print_forecast(jb_arena *arena, forecast *seen, bool json, jb_error *err)
{
    JB_TRY(jb_id_of_json(arena, jb_grants_json(arena, &seen->grants), &seen->grants_id, err));
    for (size_t i = 0; seen->admitted && i < seen->admitted->notes.count; i++)
        jb_say("note: %s", seen->admitted->notes.items[i]);
    if (json)
        return print_json(arena, seen, err);
    print_text(arena, seen);
    return jb_arena_check(arena, err);
}

int jb_command_plan(jb_arena *arena, char *const *argv)
{
    jb_syntax syntax = {
        .usage = "plan [OPTIONS] [[--] PROGRAM [ARG...]]",
        .about =
            "Runs nothing. Prints the grants that the options come to, their id and their tier.\n"
            "With a PROGRAM it also tries them against this host, and exits with 1 if `run`\n"
            "would refuse.",
        .example = "  joulebox plan --rw . --memory 512M --json -- python3 analyse.py",
    };
    jb_run_options_table(true, &syntax);
    jb_error err;
    jb_run_options options;
    jb_status status = jb_run_options_read(arena, &syntax, argv, &options, &err);
    if (status != JB_OK)
        return jb_say_error(&err, status == JB_E_MALFORMED ? JB_EXIT_USAGE : JB_EXIT_REFUSED);
    if (options.help) {
        jb_args_help(&syntax);
        return 0;
    }
    forecast seen = { .grants = options.request.grants };
    jb_error refusal;
    bool has_program = options.request.argv.count > 0;
    if (options.pooled)
        status = jb_fail(&refusal, JB_E_UNSUPPORTED, JB_POOL_IS_FOR_RUN);
    else if (has_program)
        status = try_plan(arena, &options, &seen, &refusal);
    if (has_program)
        seen.grants =
            seen.admitted ? seen.admitted->grants : jb_admit_grants(arena, &options.request);
    if (print_forecast(arena, &seen, options.json, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return status == JB_OK ? 0 : jb_say_error(&refusal, has_program ? JB_EXIT_REFUSED : 0);
}
