/* joulebox doctor */
#include "cli/doctor.h"

#include "cli/commands.h"
#include "cli/print.h"
#include "cli/usage.h"

enum { JSON };
static const jb_option options[] = { [JSON] = { "--json", NULL, "Print JSON" } };

static const jb_syntax syntax = {
    .usage = "doctor [--json]",
    .about =
        "Tries each tier, limit and meter on this host, with small units that leave no record.\n"
        "Says what works, by which method, and how to fix what does not. Exits with 1 if\n"
        "`run` would not work.",
    .example = "  joulebox doctor\n"
               "  systemd-run --user --scope joulebox doctor    # with a cgroup of its own",
    .options = options,
    .option_count = JB_COUNT(options),
};

static const char *const status_names[] = {
    [JB_CHECK_FAILED] = "failed", [JB_CHECK_WORKS] = "ok",        [JB_CHECK_LIMITED] = "limited",
    [JB_CHECK_ABSENT] = "absent", [JB_CHECK_UNTRIED] = "untried",
};

static const struct {
    const char *name;
    jb_finding (*make)(jb_doctor *doctor);
    bool needs_jail;
} checks[] = {
    { "state", jb_check_state, false },
    { "landlock", jb_check_landlock, false },
    { "tier.S0", jb_check_plain, false },
    { "tier.S1", jb_check_bare, false },
    { "tier.S2", jb_check_jail, false },
    { "tier.S3", jb_check_partition, true },
    { "tier.S4", jb_check_unikernel, true },
    { "tier.S5", jb_check_guest, true },
    { "tier.S6", jb_check_confidential, true },
    { "tier.S7", jb_check_sovereign, true },
    { "limit.cpu_time", jb_check_cpu_time, true },
    { "limit.wall_time", jb_check_wall_time, true },
    { "limit.memory", jb_check_memory, true },
    { "limit.processes", jb_check_processes, true },
    { "limit.io", jb_check_throttle, true },
    { "limit.energy", jb_check_energy, true },
    { "meter", jb_check_meter, true },
    { "calibration", jb_check_calibration, false },
    { "browser", jb_check_browser, true },
    { "device.Gpu", jb_check_gpu, true },
    { "device.Npu", jb_check_npu, true },
    { "device.Tpu", jb_check_tpu, true },
    { "device.Lpu", jb_check_lpu, true },
    { "device.Photonic", jb_check_photonic, true },
    { "device.Quantum", jb_check_quantum, true },
    { "wasm", jb_check_wasm, true },
    { "names", jb_check_names, false },
    { "credentials", jb_check_injector, false },
    { "display", jb_check_display, true },
    { "display.vnc", jb_check_vnc, true },
    { "environments", jb_check_environments, true },
    { "kv", jb_check_kv, false },
    { "inference", jb_check_inference, false },
};

static void print_finding(const char *name, const jb_finding *found)
{
    jb_print("%-17s%-9s%s%s%s", name, status_names[found->status],
             found->method ? found->method : "", found->method ? ": " : "", found->detail);
    if (found->remedy)
        jb_print("%26sfix: %s", "", found->remedy);
}

/* A detail may hold a path, which need not be UTF-8. */
static jb_json *finding_json(jb_arena *arena, const char *name, const jb_finding *found)
{
    jb_json *item = jb_json_object(arena);
    jb_json_put(item, "name", jb_json_text(arena, name));
    jb_json_put(item, "status", jb_json_text(arena, status_names[found->status]));
    jb_json_put(item, "detail", jb_json_printable(arena, found->detail));
    if (found->method)
        jb_json_put(item, "method", jb_json_text(arena, found->method));
    if (found->remedy)
        jb_json_put(item, "remedy", jb_json_text(arena, found->remedy));
    return item;
}

int jb_command_doctor(jb_arena *arena, char *const *argv)
{
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 0, 0, &args, &exit_status))
        return exit_status;
    bool json = jb_usage_has(&args, JSON);
    bool sound = true;
    jb_doctor doctor = { .arena = arena };
    jb_json *report = jb_json_object(arena);
    jb_json *list = jb_json_put(report, "checks", jb_json_array(arena));
    for (size_t i = 0; i < JB_COUNT(checks); i++) {
        jb_finding found = { JB_CHECK_UNTRIED, .detail = "it needs tier S2" };
        if (doctor.jail_works || !checks[i].needs_jail)
            found = checks[i].make(&doctor);
        sound = sound && found.status != JB_CHECK_FAILED;
        if (json)
            jb_json_append(list, finding_json(arena, checks[i].name, &found));
        else
            print_finding(checks[i].name, &found);
    }
    jb_json_put(report, "ok", jb_json_bool(arena, sound));
    jb_error err;
    if (json && jb_print_json(arena, report, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return sound ? 0 : JB_EXIT_REFUSED;
}
