#include "conformance/live.h"

#include <sys/stat.h>

#include "cli/doctor.h"
#include "cli/progress.h"
#include "conformance/trial.h"
#include "core/glob.h"

#define TRUE_PROGRAM "/bin/true"
#define CONTENT "x"

typedef struct {
    jb_rig *rig;
    jb_tier tier;
    jb_tried idle; /* a run that did next to nothing */
} subject;

static bool grants_exec(jb_tier tier)
{
    return tier >= JB_S2 && tier != JB_S4;
}

static jb_trial idle_trial(jb_tier tier, const char *const *options)
{
    static const jb_act acts[] = { { "spin", "0", true }, { NULL, NULL, false } };
    return (jb_trial){ tier, .options = options, .acts = acts };
}

static jb_status try(const subject *s, const char *const *options, const jb_act *acts,
                     jb_tried *out, jb_error *err)
{
    return jb_trial_run(s->rig, &(jb_trial){ s->tier, .options = options, .acts = acts }, out, err);
}

static jb_status refuse(const subject *s, const char *const *options, jb_error *err)
{
    jb_trial trial = idle_trial(s->tier, options);
    JB_TRY_IN(jb_trial_refused(s->rig, &trial, NULL, err), err, "with %s", options[0]);
    return JB_OK;
}

static jb_status check_attestation(subject *s, jb_error *err)
{
    jb_trial trial = idle_trial(s->tier, JB_NO_WORDS);
    JB_TRY(jb_trial_run(s->rig, &trial, &s->idle, err));

    /* Its twin: the same command, for a run that started at another time. */
    static const char member[] = "\"started_at_us\":";
    jb_buffer forged = jb_buffer_in(s->rig->arena);
    jb_buffer_add(&forged, s->idle.bundle);
    uint8_t *at = forged.data ? memmem(forged.data, forged.len, member, strlen(member)) : NULL;
    if (!at)
        return jb_fail(err, JB_E_MALFORMED, "the bundle has no started_at_us");
    at += strlen(member);
    while (at[1] >= '0' && at[1] <= '9')
        at++;
    *at ^= 1;
    jb_ended ended;
    JB_TRY(jb_rig_write(s->rig, "bundle.json", jb_buffer_bytes(&forged), err));
    JB_TRY(jb_rig_command(s->rig, &s->idle.verify, &ended, err));
    if (ended.status != 1)
        return jb_fail(err, JB_E_DENIED, "a changed attestation must be invalid: status %d",
                       ended.status);
    return JB_OK;
}

/* The verifier has held each receipt to the rules of §6.2 and §6.3. */
static jb_status check_receipt(subject *s, jb_error *err)
{
    jb_tried busy;
    JB_TRY(try(s, JB_NO_WORDS, JB_ACTS({ "spin", "20", true }), &busy, err));
    const jb_receipt *receipt = &busy.claims->receipt;
    if (receipt->device_count != 1 || receipt->devices[0].class != JB_CPU)
        return jb_fail(err, JB_E_DENIED, "it must have one record, of Cpu");
    if (busy.claims->total.estimated_uj == 0)
        return jb_fail(err, JB_E_DENIED, "work cost no energy");
    if (receipt->sequence <= s->idle.claims->receipt.sequence)
        return jb_fail(err, JB_E_DENIED, "its sequence number did not rise");
    return JB_OK;
}

/* The grants alone lead to the tier, with no word about it on the command line. */
static jb_status check_lowest_tier(subject *s, jb_error *err)
{
    jb_arena *arena = s->rig->arena;
    jb_grants grants = {
        .compute = { 1U << JB_CPU, .energy_budget_uj = UINT32_MAX * 1000ULL,
                     .cpu_time_ms = UINT32_MAX, .memory_bytes = 256 * JB_MIB },
        .host = { .logging = true, .clock = true, .random = true },
    };
    jb_grants_ask_tier(arena, &grants, s->tier == JB_S2 ? JB_S1 : s->tier);
    if (s->tier == JB_S2) {
        grants.process.exec = true;
        jb_strings_add(arena, &grants.process.programs, "*");
    }
    jb_strings_add(arena, &grants.storage.read, jb_glob_join(arena, s->rig->subject, ""));
    jb_bytes file = { 0 };
    JB_TRY(jb_grants_settle(&grants, err));
    JB_TRY(jb_jcs(arena, jb_grants_json(arena, &grants), &file, err));
    JB_TRY(jb_rig_write(s->rig, "grants.json", file, err));
    jb_trial trial = idle_trial(s->tier, JB_WORDS("--grants", "grants.json"));
    trial.by_grants = true;
    return jb_trial_run(s->rig, &trial, NULL, err);
}

/* `size` is -1 for a file that must be gone. */
static jb_status has_size(const subject *s, const char *name, off_t size, jb_error *err)
{
    struct stat info;
    off_t found = stat(jb_rig_path(s->rig, name), &info) == 0 ? info.st_size : -1;
    if (found != size)
        return jb_fail(err, JB_E_DENIED, "the host's %s is not as the grants would leave it", name);
    return JB_OK;
}

/* S0 denies nothing, so it must refuse the grants that would. */
static jb_status check_storage(subject *s, jb_error *err)
{
    static const char *const names[] = { "open/a", "open/b", "readable/a", "closed/a" };
    for (size_t i = 0; i < JB_COUNT(names); i++)
        JB_TRY(jb_rig_write(s->rig, names[i], jb_str(CONTENT), err));
    bool all = s->tier == JB_S0;
    if (all)
        JB_TRY(refuse(s, JB_WORDS("--deny", "closed"), err));
    else
        JB_TRY(try(s, JB_NO_WORDS,
                   JB_ACTS({ "read", "open/a", false }, { "write", "open/a", false },
                           { "delete", "open/b", false }),
                   NULL, err));
    JB_TRY(try(s, JB_WORDS("--rw", "open", "--read", "readable"),
               JB_ACTS({ "read", "open/a", true }, { "write", "open/a", true },
                       { "delete", "open/b", true }, { "read", "readable/a", true },
                       { "write", "readable/a", all }, { "delete", "readable/a", all },
                       { "read", "closed/a", all }, { "read", "state/key.json", all }),
               NULL, err));
    /* Below S2, only a host with namespaces can hide a folder inside a grant. */
    if (s->tier >= JB_S2)
        JB_TRY(try(s, JB_WORDS("--read", "."),
                   JB_ACTS({ "read", "closed/a", true }, { "read", "state/key.json", false }), NULL,
                   err));
    JB_TRY(has_size(s, "open/a", sizeof CONTENT, err));
    JB_TRY(has_size(s, "open/b", -1, err));
    return has_size(s, "readable/a", all ? -1 : (off_t)strlen(CONTENT), err);
}

static jb_status try_servers(const subject *s, const char *const *options, bool first, bool second,
                             jb_error *err)
{
    const char *const *ports = s->rig->ports;
    jb_tried tried;
    JB_TRY(try(s, options, JB_ACTS({ "connect", ports[0], first }, { "connect", ports[1], second }),
               &tried, err));
    if (tried.calls[0] != first || tried.calls[1] != second)
        return jb_fail(err, JB_E_DENIED, "the host's servers had %u and %u connections",
                       tried.calls[0], tried.calls[1]);
    return JB_OK;
}

static jb_status check_network(subject *s, jb_error *err)
{
    const char *endpoint = jb_arena_format(s->rig->arena, "localhost:%s", s->rig->ports[0]);
    if (s->tier == JB_S0)
        return try_servers(s, JB_NO_WORDS, true, true, err);
    JB_TRY(try_servers(s, JB_NO_WORDS, false, false, err));
    /* S1 needs the jail for this grant, and must refuse it on a host that has none. */
    if (s->tier == JB_S1 &&
        jb_check_jail(&(jb_doctor){ .arena = s->rig->arena }).status != JB_CHECK_WORKS &&
        refuse(s, JB_WORDS("--net", endpoint), err) == JB_OK)
        return JB_OK;
    return try_servers(s, JB_WORDS("--net", endpoint), true, false, err);
}

static jb_status check_variables(subject *s, jb_error *err)
{
    JB_TRY(try(s, JB_NO_WORDS, JB_ACTS({ "variable", JB_RIG_VARIABLE, false }), NULL, err));
    return try(s, JB_WORDS("--env", JB_RIG_VARIABLE),
               JB_ACTS({ "variable", JB_RIG_VARIABLE, true }), NULL, err);
}

static jb_status try_exec(const subject *s, const char *const *options, bool works, jb_error *err)
{
    JB_TRY_IN(try(s, options,
                  JB_ACTS({ "exec", TRUE_PROGRAM, works }, { "exec-copy", TRUE_PROGRAM, works }),
                  NULL, err),
              err, "with %s", options[0]);
    return JB_OK;
}

static jb_status check_exec(subject *s, jb_error *err)
{
    if (!grants_exec(s->tier)) {
        JB_TRY(try(s, JB_NO_WORDS, JB_ACTS({ "exec", TRUE_PROGRAM, false }), NULL, err));
        return refuse(s, JB_WORDS("--allow-exec", TRUE_PROGRAM), err);
    }
    JB_TRY(try_exec(s, JB_WORDS("--no-exec"), false, err));
    JB_TRY(try_exec(s, JB_WORDS("--allow-exec", TRUE_PROGRAM), true, err));
    JB_TRY(try_exec(s, JB_WORDS("--deny-exec", TRUE_PROGRAM, "--allow-exec", TRUE_PROGRAM), false,
                    err));
    return try_exec(s, JB_WORDS("--allow-exec", "true", "--allow-exec", s->rig->subject), false,
                    err);
}

/* The unit takes `mebibytes`, and then works for far longer than any of the limits allows. So one
 * that is counted now and then, and not held by the kernel, has time to be seen. */
static jb_status breach(const subject *s, jb_breach bound, const char *const *options,
                        const char *mebibytes, jb_error *err)
{
    unsigned long long spin_ms = 10000 + 20 * s->idle.cpu_us / 1000;
    jb_trial trial = {
        s->tier,
        .options = options,
        .acts = JB_ACTS({ "hold", mebibytes, true },
                        { "spin", jb_arena_format(s->rig->arena, "%llu", spin_ms), true }),
        .breach = bound,
    };
    return jb_trial_run(s->rig, &trial, NULL, err);
}

/* A guest's start is counted too, so this limit and the next leave room for it. */
static jb_status check_cpu_time(subject *s, jb_error *err)
{
    unsigned long long limit_ms = 20 + 2 * s->idle.cpu_us / 1000;
    const char *limit = jb_arena_format(s->rig->arena, "%llums", limit_ms);
    return breach(s, JB_BREACH_CPU_TIME, JB_WORDS("--cpu-time", limit), "1", err);
}

static jb_status check_energy(subject *s, jb_error *err)
{
    unsigned long long limit_mj = 20 + 2 * s->idle.claims->total.estimated_uj / 1000;
    const char *limit = jb_arena_format(s->rig->arena, "%llumJ", limit_mj);
    return breach(s, JB_BREACH_ENERGY, JB_WORDS("--energy", limit), "1", err);
}

static jb_status check_memory(subject *s, jb_error *err)
{
    JB_TRY(try(s, JB_WORDS("--memory", "32M"), JB_ACTS({ "hold", "4", true }), NULL, err));
    return breach(s, JB_BREACH_MEMORY, JB_WORDS("--memory", "32M"), "64", err);
}

static jb_status check_log(subject *s, jb_error *err)
{
    jb_strings words = { 0 };
    jb_ended ended;
    jb_words_add(s->rig->arena, &words, JB_WORDS("log", "verify"));
    JB_TRY(jb_rig_command(s->rig, &words, &ended, err));
    return ended.status == 0 ? JB_OK : jb_fail(err, JB_E_DENIED, "%s", ended.said);
}

/* The others rest on the first. */
static const struct {
    const char *name;
    jb_status (*make)(subject *s, jb_error *err);
} checks[] = {
    { "attestation (§7)", check_attestation },
    { "receipt (§6)", check_receipt },
    { "lowest tier (§1.1)", check_lowest_tier },
    { "storage (§5.2)", check_storage },
    { "network (§5.3)", check_network },
    { "variables (§1.2)", check_variables },
    { "exec (§5.5)", check_exec },
    { "CPU time (§5.1)", check_cpu_time },
    { "energy (§5.1)", check_energy },
    { "memory (§5.1)", check_memory },
    { "audit chain (§7.7)", check_log },
};

static const char *why_unadvertised(jb_rig *rig, jb_tier tier)
{
    static jb_finding (*const trials[JB_TIERS])(jb_doctor * doctor) = {
        jb_check_plain,     jb_check_bare,  jb_check_jail,         jb_check_partition,
        jb_check_unikernel, jb_check_guest, jb_check_confidential, jb_check_sovereign,
    };
    if (trials[tier](&(jb_doctor){ .arena = rig->arena }).status == JB_CHECK_WORKS)
        return NULL;
    jb_trial trial = idle_trial(tier, JB_NO_WORDS);
    const char *reason = NULL;
    jb_error err;
    return jb_trial_refused(rig, &trial, &reason, &err) == JB_OK ? reason : NULL;
}

jb_tier_result jb_live_run(jb_rig *rig, jb_tier tier, void *progress)
{
    jb_tier_result result = { .unadvertised = why_unadvertised(rig, tier) };
    subject s = { .rig = rig, .tier = tier };
    for (size_t i = 0; !result.unadvertised && i < JB_COUNT(checks); i++) {
        jb_error err;
        jb_progress_show(progress, i, JB_COUNT(checks));
        jb_status status = jb_fail(&err, JB_E_DENIED, "it needs a run that verifies");
        if (i == 0 || s.idle.claims)
            status = checks[i].make(&s, &err);
        jb_tally_add(rig->arena, &result.tally, checks[i].name, status, &err);
    }
    if (s.idle.claims) {
        const jb_attestation *attested = &s.idle.claims->attestation;
        const char *runtime = attested->mechanism.runtime;
        result.emulated = runtime && strstr(runtime, "-tcg/");
        result.software_tee = attested->tee.evidence.kind == JB_TEE_SOFTWARE;
    }
    return result;
}
