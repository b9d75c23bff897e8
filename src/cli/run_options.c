#include "cli/run_options.h"

#include <limits.h>
#include <unistd.h>

#include "admit/credentials.h"
#include "admit/system.h"
#include "base/text.h"
#include "cli/run_option.h"
#include "codec/encoding.h"

// clang-format off
static const jb_option table[JB_OPTS] = {
    [JB_OPT_GRANTS] = { "--grants", "FILE", "Start from this grants file, not the defaults" },
    [JB_OPT_READ] = { "--read", "PATH", "Let it read a file, or a folder and all in it" },
    [JB_OPT_WRITE] = { "--write", "PATH", "Let it create and change files there" },
    [JB_OPT_DELETE] = { "--delete", "PATH", "Let it delete files there" },
    [JB_OPT_RW] = { "--rw", "PATH", "All three. A PATH may hold *, ?, [...] and **" },
    [JB_OPT_DENY] = { "--deny", "PATH", "Carve a path out of a wider grant" },
    [JB_OPT_DENY_WRITE] = { "--deny-write", "PATH", "The same, but leave it readable" },
    [JB_OPT_MOUNT] = { "--mount", "DIR:AT", "Show a granted folder at another path too" },
    [JB_OPT_MEMORY] = { "--memory", "SIZE", "Resident memory: 512M, 1.5GiB, max (default 4G)" },
    [JB_OPT_CPU_TIME] = { "--cpu-time", "TIME", "CPU time in all: 250ms, 2m, 1h30m (default 24h)" },
    [JB_OPT_TIMEOUT] = { "--timeout", "TIME", "Wall-clock time; a bare number is seconds" },
    [JB_OPT_ENERGY] = { "--energy", "ENERGY", "Energy: 50J, 2kJ, 0.1Wh (default 10MJ)" },
    [JB_OPT_MAX_PROCESSES] = { "--max-processes", "N", "Processes and threads (default 1024)" },
    [JB_OPT_NO_EXEC] = { "--no-exec", NULL, "Let it start no other program" },
    [JB_OPT_ENV] = { "--env", "NAME[=VALUE]", "Pass a variable, or set one (which is recorded)" },
    [JB_OPT_CWD] = { "--cwd", "DIR", "Start in this folder" },
    [JB_OPT_INPUT] = { "--input", "PATH", "Bind a further file or folder into the unit's id" },
    [JB_OPT_CHALLENGE] = { "--challenge", "HEX", "The relying party's 32 bytes" },
    [JB_OPT_BUNDLE] = { "--bundle", "FILE", "Also write the bundle to this file" },
    [JB_OPT_REPORT] = { "--report", "FILE", "Write an unsigned JSON report" },
    [JB_OPT_EXPLAIN] = { "--explain", NULL, "List each denied access, with the option that allows it" },
    [JB_OPT_SAVE_GRANTS] = { "--save-grants", "FILE", "Explain, and write a grants file that allows them" },
    [JB_OPT_QUIET] = { "--quiet", NULL, "Drop the summary line" },
    [JB_OPT_TIER] = { "--tier", "Sn", "Ask for a tier, from S0 to S7" },
    [JB_OPT_MAX_IOPS] = { "--max-iops", "N", "Disk operations a second" },
    [JB_OPT_MAX_READ_BPS] = { "--max-read-bps", "SIZE", "Bytes read from disk a second" },
    [JB_OPT_NET] = { "--net", "HOST:PORT", "Let it connect there: a name, *.name, * or an address" },
    [JB_OPT_LISTEN] = { "--listen", "PORT", "Show its server on the host's loopback" },
    [JB_OPT_CREDENTIAL] = { "--credential", "NAME", "Add a stored secret to its HTTP requests" },
    [JB_OPT_ALLOW_EXEC] = { "--allow-exec", "X", "Let it run only these programs: paths, ids or names" },
    [JB_OPT_DENY_EXEC] = { "--deny-exec", "X", "Deny a program or library, by path or id" },
    [JB_OPT_KV] = { "--kv", "PREFIX", "Let it read and write these keys, at $JOULEBOX_KV" },
    [JB_OPT_KV_READ] = { "--kv-read", "PREFIX", "Let it only read these keys" },
    [JB_OPT_INFERENCE] = { "--inference", NULL, "Let it use the host's model, at $OPENAI_BASE_URL" },
    [JB_OPT_NO_CLOCK] = { "--no-clock", NULL, "Withhold the clock from WebAssembly" },
    [JB_OPT_NO_RANDOM] = { "--no-random", NULL, "Withhold randomness from WebAssembly" },
    [JB_OPT_DEVICE] = { "--device", "CLASS", "Grant one Gpu, Npu, Tpu, Lpu, Photonic or Quantum device" },
    [JB_OPT_DISPLAY] = { "--display", "WxH", "Give it a private X display of at most this size" },
    [JB_OPT_VNC] = { "--vnc", "PORT", "Export that on 127.0.0.1; the password goes to stderr" },
    [JB_OPT_BROWSER] = { "--browser", "ORIGIN", "Let a browser reach this origin: https://example.com" },
    [JB_OPT_ENVIRONMENT] = { "--environment", "FILE", "Run in the image that a devcontainer.json declares" },
    [JB_OPT_PULL] = { "--pull", NULL, "Ask the registry again which image that tag names" },
    [JB_OPT_JOURNAL] = { "--journal", "FILE", "Record a module's inputs, for `joulebox replay`" },
    [JB_OPT_POOL] = { "--pool", NULL, "Start in a slot that `pool serve` keeps warm" },
    [JB_OPT_ALLOW_EMULATION] = { "--allow-emulation", NULL, "From S5 up, emulate the machine if KVM cannot run it" },
    [JB_OPT_COLD_BOOT] = { "--cold-boot", NULL, "At S5, boot the guest, and use no saved one" },
    [JB_OPT_ALLOW_SOFTWARE_TEE] = { "--allow-software-tee", NULL, "From S6 up, take a report that no hardware made" },
    [JB_OPT_JSON] = { "--json", NULL, "Print JSON" },
};
// clang-format on

void jb_run_options_table(bool for_plan, jb_syntax *syntax)
{
    syntax->options = table;
    syntax->option_count = for_plan ? JB_OPTS : JB_OPT_JSON;
    syntax->words_end_options = true;
}

static void forget_variable(jb_strings *list, jb_bytes name)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!jb_bytes_equal(name, jb_bytes_of(list->items[i], strcspn(list->items[i], "="))))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static jb_status apply_env(jb_run_reading *r)
{
    jb_request *request = &r->options->request;
    jb_bytes name = jb_bytes_of(r->value, strcspn(r->value, "="));
    if (name.len == 0 || !jb_utf8_valid(name))
        return jb_fail(r->err, JB_E_MALFORMED, "expected NAME or NAME=VALUE, with a name in UTF-8");
    forget_variable(&request->env, name);
    forget_variable(&request->passed, name);
    jb_strings_add(r->arena, r->value[name.len] ? &request->env : &request->passed, r->value);
    return JB_OK;
}

static jb_status apply_input(jb_run_reading *r)
{
    jb_resolved found;
    JB_TRY(jb_option_resolve(r, r->value, NULL, &found));
    jb_strings_add(r->arena, &r->options->request.inputs, found.path);
    return JB_OK;
}

static jb_status apply_challenge(jb_run_reading *r)
{
    jb_request *request = &r->options->request;
    jb_bytes bytes = { 0 };
    if (jb_hex_parse(r->arena, jb_str(r->value), &bytes, r->err) != JB_OK ||
        bytes.len != sizeof request->challenge)
        return jb_fail(r->err, JB_E_MALFORMED, "expected 32 bytes as 64 hex digits");
    memcpy(request->challenge, bytes.data, bytes.len);
    request->challenged = true;
    return JB_OK;
}

static jb_status apply_output(jb_run_reading *r)
{
    if (r->option == JB_OPT_BUNDLE)
        return jb_option_expand(r, r->value, &r->options->bundle_path);
    if (r->option == JB_OPT_REPORT)
        return jb_option_expand(r, r->value, &r->options->report_path);
    r->options->request.explain = true;
    return r->value ? jb_option_expand(r, r->value, &r->options->grants_path) : JB_OK;
}

static jb_status apply_journal(jb_run_reading *r)
{
    r->options->request.journalled = true;
    return jb_option_expand(r, r->value, &r->options->journal_path);
}

static jb_status apply_credential(jb_run_reading *r)
{
    return jb_credentials_add_stored(r->arena, r->grants, r->value, r->err);
}

static jb_status apply_switch(jb_run_reading *r)
{
    jb_run_options *options = r->options;
    bool *const switches[JB_OPTS] = {
        [JB_OPT_QUIET] = &options->quiet,
        [JB_OPT_POOL] = &options->pooled,
        [JB_OPT_ALLOW_EMULATION] = &options->request.allow_emulation,
        [JB_OPT_COLD_BOOT] = &options->request.cold_boot,
        [JB_OPT_ALLOW_SOFTWARE_TEE] = &options->request.allow_software_tee,
        [JB_OPT_JSON] = &options->json,
    };
    *switches[r->option] = true;
    return JB_OK;
}

static jb_status (*const appliers[JB_OPTS])(jb_run_reading *) = {
    [JB_OPT_ENVIRONMENT] = jb_option_environment,
    [JB_OPT_PULL] = jb_option_pull,
    [JB_OPT_GRANTS] = jb_option_grants_file,
    [JB_OPT_READ... JB_OPT_DENY_WRITE] = jb_option_storage,
    [JB_OPT_MOUNT] = jb_option_mount,
    [JB_OPT_MEMORY... JB_OPT_MAX_PROCESSES] = jb_option_limit,
    [JB_OPT_NO_EXEC] = jb_option_no_exec,
    [JB_OPT_ENV] = apply_env,
    [JB_OPT_CWD] = jb_option_cwd,
    [JB_OPT_INPUT] = apply_input,
    [JB_OPT_CHALLENGE] = apply_challenge,
    [JB_OPT_BUNDLE... JB_OPT_SAVE_GRANTS] = apply_output,
    [JB_OPT_QUIET] = apply_switch,
    [JB_OPT_TIER] = jb_option_tier,
    [JB_OPT_MAX_IOPS... JB_OPT_MAX_READ_BPS] = jb_option_limit,
    [JB_OPT_NET] = jb_option_net,
    [JB_OPT_LISTEN] = jb_option_listen,
    [JB_OPT_CREDENTIAL] = apply_credential,
    [JB_OPT_ALLOW_EXEC] = jb_option_allow_exec,
    [JB_OPT_DENY_EXEC] = jb_option_deny_exec,
    [JB_OPT_KV... JB_OPT_KV_READ] = jb_option_kv,
    [JB_OPT_INFERENCE... JB_OPT_NO_RANDOM] = jb_option_host,
    [JB_OPT_DEVICE] = jb_option_device,
    [JB_OPT_DISPLAY] = jb_option_display,
    [JB_OPT_VNC] = jb_option_vnc,
    [JB_OPT_BROWSER] = jb_option_browser,
    [JB_OPT_JOURNAL] = apply_journal,
    [JB_OPT_POOL] = apply_switch,
    [JB_OPT_ALLOW_EMULATION] = apply_switch,
    [JB_OPT_COLD_BOOT] = apply_switch,
    [JB_OPT_ALLOW_SOFTWARE_TEE] = apply_switch,
    [JB_OPT_JSON] = apply_switch,
};

static jb_status apply(jb_run_reading *r)
{
    const char *name = table[r->option].name;
    if (r->value && !*r->value && appliers[r->option] != jb_option_kv)
        return jb_fail(r->err, JB_E_MALFORMED, "%s has an empty value: expected %s %s", name, name,
                       table[r->option].value);
    /* Of --env only the name is repeated, and of --credential nothing: either may hold a secret. */
    if (r->option == JB_OPT_CREDENTIAL) {
        JB_TRY_IN(apply_credential(r), r->err, "%s", name);
        return JB_OK;
    }
    if (r->option == JB_OPT_ENVIRONMENT) /* it names the file itself */
        return jb_option_environment(r);
    const char *value = r->value ? r->value : "";
    JB_TRY_IN(appliers[r->option](r), r->err, "%s%s%.*s", name, *value ? " " : "",
              r->option == JB_OPT_ENV ? (int)strcspn(value, "=") : 300, value);
    return JB_OK;
}

static jb_status apply_all(jb_run_reading *r, const jb_args *args)
{
    for (r->option = 0; r->option < JB_OPTS; r->option++) {
        for (size_t i = 0; i < args->count; i++) {
            if (args->given[i].option != r->option)
                continue;
            r->value = args->given[i].value;
            JB_TRY(apply(r));
            r->applied[r->option] = true;
        }
        if (r->option == JB_OPT_GRANTS && !r->applied[JB_OPT_GRANTS])
            JB_TRY(jb_system_defaults(r->arena, &r->options->request, r->err));
    }
    return jb_arena_check(r->arena, r->err);
}

static jb_status check_tier(const jb_grants *grants, jb_error *err)
{
    const char *why = NULL;
    const char *needed = jb_tier_names[jb_grants_tier(grants, &why)];
    if (strcmp(why, "isolation") == 0)
        return JB_OK;
    return jb_fail(err, JB_E_DENIED, "%s needs tier %s, above --tier: drop it, or use --tier %s",
                   why, needed, needed);
}

bool jb_run_options_need_jail(jb_arena *arena, const jb_syntax *syntax, char *const *argv)
{
    jb_args args;
    jb_error ignored;
    if (jb_args_read(arena, syntax, argv, &args, &ignored) != JB_OK || args.help)
        return false;
    for (size_t i = 0; i < args.count; i++) {
        size_t option = args.given[i].option;
        if (option == JB_OPT_TIER || option == JB_OPT_GRANTS || option == JB_OPT_ENVIRONMENT ||
            option == JB_OPT_POOL)
            return false;
    }
    return args.words.count > 0;
}

jb_status jb_run_options_read(jb_arena *arena, const jb_syntax *syntax, char *const *argv,
                              jb_run_options *out, jb_error *err)
{
    jb_args args;
    JB_TRY(jb_args_read(arena, syntax, argv, &args, err));
    jb_run_options options = { .request.argv = args.words, .help = args.help };
    if (args.help) {
        *out = options;
        return JB_OK;
    }
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        return jb_fail_errno(err, "change to another folder, as this one has no usable name");
    options.request.cwd = jb_arena_text(arena, jb_str(here));
    jb_run_reading r = {
        .arena = arena,
        .options = &options,
        .grants = &options.request.grants,
        .here = options.request.cwd,
        .err = err,
    };
    JB_TRY(apply_all(&r, &args));
    jb_system_add_gpu_files(arena, &options.request);
    jb_system_note_named(&options.request);
    JB_TRY(jb_grants_settle(r.grants, err));
    if (r.applied[JB_OPT_TIER])
        JB_TRY(check_tier(r.grants, err));
    JB_TRY(jb_option_environment_complete(&r));
    *out = options;
    return JB_OK;
}
