/* joulebox-conformance, which `joulebox conformance` becomes (§10). Its first argument is the path
 * of that program. */
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/number.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/usage.h"
#include "codec/json.h"
#include "conformance/live.h"
#include "conformance/pack.h"
#include "host/helper.h"

enum { JSON, VECTORS, ALLOW_EMULATION, ALLOW_SOFTWARE_TEE };
static const jb_option options[] = {
    [JSON] = { "--json", NULL, "Print JSON" },
    [VECTORS] = { "--vectors", "DIR", "Run the vectors in this folder too" },
    [ALLOW_EMULATION] = { "--allow-emulation", NULL,
                          "From S5 up, emulate the machine if KVM cannot run it" },
    [ALLOW_SOFTWARE_TEE] = { "--allow-software-tee", NULL,
                             "From S6 up, take reports that no hardware made" },
};

static const jb_syntax syntax = {
    .usage = "conformance [OPTIONS]",
    .about = "Holds this build to the vectors of classes C1 to C10, and each tier that this host\n"
             "advertises to live checks. Its runs have a key and a log of their own, which it\n"
             "removes. A tier that passed on a stand-in says so. Exits with 1 unless all passes.",
    .example = "  joulebox conformance\n"
               "  joulebox conformance --allow-emulation --json > conformance.json",
    .options = options,
    .option_count = JB_COUNT(options),
};

typedef struct {
    jb_arena *arena;
    bool json, failed;
    jb_json *classes, *tiers;
    jb_strings advertised;
} report;

static void add_tally(report *r, jb_json *item, const char *name, const jb_tally *tally,
                      const char *what)
{
    bool passes = jb_tally_passes(tally);
    r->failed |= !passes;
    jb_json_put(item, "status", jb_json_text(r->arena, passes ? "passed" : "failed"));
    jb_json_put(item, "passed", jb_json_uint(r->arena, tally->passed));
    jb_json *failures = jb_json_put(item, "failures", jb_json_array(r->arena));
    if (!r->json)
        jb_print("%-5s%-16s%llu of %llu %s", name, passes ? "passed" : "FAILED",
                 (unsigned long long)tally->passed,
                 (unsigned long long)tally->passed + tally->failures.count, what);
    for (size_t i = 0; i < tally->failures.count; i++) {
        jb_json_append(failures, jb_json_printable(r->arena, tally->failures.items[i]));
        if (!r->json)
            jb_print("%5s%s", "", tally->failures.items[i]);
    }
}

/* The built-in vectors always run, so that a thinner pack cannot make a build conformant. */
static void run_class(report *r, const jb_pack *given, unsigned number)
{
    const char *name = jb_arena_format(r->arena, "C%u", number);
    jb_tally tally = jb_pack_run(r->arena, &jb_pack_built_in, number);
    jb_tally more = given ? jb_pack_run(r->arena, given, number) : (jb_tally){ 0 };
    tally.passed += more.passed;
    jb_strings_add_all(r->arena, &tally.failures, &more.failures);
    jb_json *item = jb_json_append(r->classes, jb_json_object(r->arena));
    jb_json_put(item, "class", jb_json_text(r->arena, name));
    add_tally(r, item, name, &tally,
              jb_arena_format(r->arena, "vectors: %s", jb_class_title(number)));
}

static void run_tier(report *r, jb_rig *rig, jb_tier tier)
{
    jb_arena *arena = r->arena;
    const char *name = jb_tier_names[tier];
    jb_progress progress = jb_progress_start(jb_arena_format(arena, "checking %s", name));
    jb_tier_result result = jb_live_run(rig, tier, &progress);
    jb_progress_drop(&progress);
    if (jb_rig_interrupted(rig))
        return;
    jb_json *item = jb_json_append(r->tiers, jb_json_object(arena));
    jb_json_put(item, "tier", jb_json_text(arena, name));
    if (result.unadvertised) {
        jb_json_put(item, "status", jb_json_text(arena, "not_advertised"));
        jb_json_put(item, "reason", jb_json_printable(arena, result.unadvertised));
        if (!r->json)
            jb_print("%-5s%-16s%s", name, "not advertised", result.unadvertised);
        return;
    }
    jb_strings stand_ins = { 0 };
    if (result.emulated)
        jb_strings_add(arena, &stand_ins, "emulation");
    if (result.software_tee)
        jb_strings_add(arena, &stand_ins, "software-tee");
    const char *label = stand_ins.count == 0 ? ""
                        : stand_ins.count == 1
                            ? jb_arena_format(arena, " (stand-in: %s)", stand_ins.items[0])
                            : " (stand-ins: emulation, software-tee)";
    jb_json_put(item, "stand_ins", jb_json_texts(arena, &stand_ins));
    add_tally(r, item, name, &result.tally, jb_arena_format(arena, "live checks%s", label));
    jb_strings_add(arena, &r->advertised, jb_arena_format(arena, "%s%s", name, label));
}

static jb_status run_all(report *r, const jb_pack *given, jb_rig *rig, jb_error *err)
{
    JB_TRY(
        jb_helper_find(r->arena, "joulebox-subject", "the live checks need", &rig->subject, err));
    jb_status status = jb_rig_open(rig, err);
    for (unsigned number = 1; status == JB_OK && number <= JB_CLASSES; number++)
        run_class(r, given, number);
    for (int tier = 0; status == JB_OK && tier < JB_TIERS && !jb_rig_interrupted(rig); tier++) {
        fflush(stdout);
        run_tier(r, rig, (jb_tier)tier);
    }
    jb_rig_close(rig);
    return status;
}

static jb_status conclude(report *r, jb_error *err)
{
    r->failed |= r->advertised.count == 0;
    JB_TRY(jb_arena_check(r->arena, err));
    if (r->json) {
        jb_json *root = jb_json_object(r->arena);
        jb_json_put(root, "conformant", jb_json_bool(r->arena, !r->failed));
        jb_json_put(root, "classes", r->classes);
        jb_json_put(root, "tiers", r->tiers);
        return jb_print_json(r->arena, root, err);
    }
    jb_buffer tiers = jb_buffer_in(r->arena);
    for (size_t i = 0; i < r->advertised.count; i++) {
        jb_buffer_add_text(&tiers, i ? ", " : "");
        jb_buffer_add_text(&tiers, r->advertised.items[i]);
    }
    if (r->failed)
        jb_print("not conformant%s", tiers.len ? "" : ": this host advertises no tier");
    else
        jb_print("conformant at %s", jb_buffer_text(&tiers));
    return JB_OK;
}

static int conform(jb_arena *arena, const char *joulebox, char *const *argv)
{
    jb_args args;
    jb_error err;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 0, 0, &args, &exit_status))
        return exit_status;
    jb_pack pack = { 0 };
    for (size_t i = 0; i < args.count; i++)
        if (args.given[i].option == VECTORS &&
            jb_pack_read(arena, args.given[i].value, &pack, &err) != JB_OK)
            return jb_say_error(&err, JB_EXIT_REFUSED);

    report r = { arena, jb_usage_has(&args, JSON), .classes = jb_json_array(arena),
                 .tiers = jb_json_array(arena) };
    jb_rig rig = { arena, joulebox, .allow_emulation = jb_usage_has(&args, ALLOW_EMULATION),
                   .allow_software_tee = jb_usage_has(&args, ALLOW_SOFTWARE_TEE) };
    const jb_pack *given = jb_usage_has(&args, VECTORS) ? &pack : NULL;
    if (run_all(&r, given, &rig, &err) != JB_OK || conclude(&r, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return r.failed ? JB_EXIT_REFUSED : 0;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] != '/' || sodium_init() < 0) {
        jb_say("this program is started by `joulebox conformance`");
        return JB_EXIT_USAGE;
    }
    umask(S_IRWXG | S_IRWXO);
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    int status = conform(&arena, argv[1], argv + 2);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        jb_say("cannot write to stdout: %m");
        return status ? status : JB_EXIT_REFUSED;
    }
    return status;
}
