#include "conformance/trial.h"

#include <sodium.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/print.h"
#include "codec/encoding.h"

enum { BREACHED = 124, REFUSED = 125 };

static jb_strings command_line(const jb_rig *rig, const jb_trial *trial, const char *const *start)
{
    jb_arena *arena = rig->arena;
    jb_strings words = { 0 };
    jb_words_add(arena, &words, start);
    if (!trial->by_grants)
        jb_words_add(arena, &words, JB_WORDS("--tier", jb_tier_names[trial->tier]));
    if (rig->allow_emulation && trial->tier >= JB_S5)
        jb_strings_add(arena, &words, "--allow-emulation");
    if (rig->allow_software_tee && trial->tier >= JB_S6)
        jb_strings_add(arena, &words, "--allow-software-tee");
    jb_words_add(arena, &words, trial->options);
    jb_words_add(arena, &words, JB_WORDS("--", rig->subject));
    for (const jb_act *act = trial->acts; act->act; act++)
        jb_words_add(arena, &words, JB_WORDS(act->act, act->object));
    return words;
}

static jb_status start(jb_rig *rig, const jb_trial *trial, const char *challenge, jb_ended *out,
                       jb_error *err)
{
    unlink(jb_rig_path(rig, "bundle.json"));
    jb_strings words = command_line(rig, trial,
                                    JB_WORDS("run", "--timeout", "10m", "--bundle", "bundle.json",
                                             "--report", "report.json", "--challenge", challenge));
    return jb_rig_command(rig, &words, out, err);
}

static const char *fresh_challenge(jb_arena *arena)
{
    uint8_t bytes[JB_CHALLENGE_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    return jb_hex(arena, jb_bytes_of(bytes, sizeof bytes));
}

jb_status jb_trial_refused(jb_rig *rig, const jb_trial *trial, const char **said, jb_error *err)
{
    jb_ended ended;
    JB_TRY(start(rig, trial, fresh_challenge(rig->arena), &ended, err));
    if (ended.status != REFUSED || ended.out.len ||
        access(jb_rig_path(rig, "bundle.json"), F_OK) == 0)
        return jb_fail(err, JB_E_DENIED, "the run must be refused, and had the status %d: %s",
                       ended.status, ended.said);
    if (said)
        *said = ended.said;
    return JB_OK;
}

static jb_status check_acts(const jb_act *acts, jb_bytes printed, jb_error *err)
{
    for (const jb_act *act = acts; act->act; act++) {
        jb_bytes line = { 0 };
        if (jb_text_split(&printed, '\n', &line) && jb_bytes_are(line, act->works ? "1" : "0"))
            continue;
        return jb_fail(err, JB_E_DENIED, "`%s %.300s` %s", act->act, act->object,
                       act->works ? "failed, although it was granted" : "was not denied");
    }
    return JB_OK;
}

/* Runs a command that must succeed, and parses what it prints. */
static jb_status ask(jb_rig *rig, const jb_strings *words, jb_json **out, jb_error *err)
{
    jb_ended ended;
    JB_TRY(jb_rig_command(rig, words, &ended, err));
    if (ended.status != 0)
        return jb_fail(err, JB_E_DENIED, "`joulebox %s` had the status %d: %.600s", words->items[0],
                       ended.status,
                       ended.out.len ? jb_arena_text(rig->arena, ended.out) : ended.said);
    return jb_json_parse(rig->arena, ended.out, out, err);
}

static jb_status text_in(const jb_json *object, const char *key, const char **out, jb_error *err)
{
    const jb_json *value = jb_json_get(object, key);
    if (!value || value->kind != JB_JSON_TEXT)
        return jb_fail(err, JB_E_MALFORMED, "joulebox printed no %s", key);
    *out = (const char *)value->text.data;
    return JB_OK;
}

/* From S6 up, a verifier must name the guest (§7.6). */
static jb_status name_guest(jb_rig *rig, const jb_trial *trial, jb_strings *verify, jb_error *err)
{
    jb_strings words = command_line(rig, trial, JB_WORDS("plan", "--json"));
    jb_json *plan = NULL;
    const char *measurement = NULL;
    JB_TRY(ask(rig, &words, &plan, err));
    JB_TRY(text_in(plan, "measurement_hex", &measurement, err));
    jb_words_add(rig->arena, verify, JB_WORDS("--measurement", measurement));
    if (rig->allow_software_tee)
        jb_strings_add(rig->arena, verify, "--allow-software-tee");
    return JB_OK;
}

/* The command appraises a report, which takes another program. The claims are then read here. */
static jb_status verify(jb_rig *rig, const jb_trial *trial, const char *challenge, jb_bytes printed,
                        jb_tried *out, jb_error *err)
{
    jb_json *verdict = NULL;
    const char *host = NULL;
    jb_words_add(rig->arena, &out->verify,
                 JB_WORDS("verify", "bundle.json", "--json", "--require-mechanism", "--challenge",
                          challenge, "--input", rig->subject));
    if (!trial->breach) {
        JB_TRY(jb_rig_write(rig, "printed", printed, err));
        jb_words_add(rig->arena, &out->verify, JB_WORDS("--stdout", "printed"));
    }
    if (trial->tier >= JB_S6)
        JB_TRY(name_guest(rig, trial, &out->verify, err));
    JB_TRY(ask(rig, &out->verify, &verdict, err));

    const jb_verified *verified = NULL;
    jb_public_key *key = jb_arena_raw(rig->arena, sizeof *key);
    JB_TRY(jb_arena_check(rig->arena, err));
    JB_TRY(text_in(verdict, "host_id", &host, err));
    JB_TRY(jb_public_key_parse(jb_str(host), key, err));
    JB_TRY(jb_rig_read(rig, "bundle.json", &out->bundle, err));
    jb_expect expect = { .keys = key, .key_count = 1, .history = true };
    JB_TRY(jb_verify(rig->arena, out->bundle, &expect, &verified, err));
    out->claims = jb_verified_claims(verified);
    return JB_OK;
}

static jb_status read_cpu_time(const jb_rig *rig, uint64_t *out, jb_error *err)
{
    jb_bytes text = { 0 };
    jb_json *report = NULL;
    JB_TRY(jb_rig_read(rig, "report.json", &text, err));
    JB_TRY(jb_json_parse(rig->arena, text, &report, err));
    const jb_json *used = jb_json_get(jb_json_get(report, "usage"), "cpu_us");
    if (!used || used->kind != JB_JSON_INTEGER || used->integer < 0)
        return jb_fail(err, JB_E_MALFORMED, "the report has no CPU time");
    *out = (uint64_t)used->integer;
    return JB_OK;
}

jb_status jb_trial_run(jb_rig *rig, const jb_trial *trial, jb_tried *out, jb_error *err)
{
    const char *challenge = fresh_challenge(rig->arena);
    jb_outcome wanted = jb_outcome_of(trial->breach, 0);
    jb_tried tried = { 0 };
    jb_ended ended;
    JB_TRY(start(rig, trial, challenge, &ended, err));
    if (ended.status != (trial->breach ? BREACHED : 0))
        return jb_fail(err, JB_E_DENIED, "the run must be %s, and had the status %d: %s",
                       jb_outcome_text(rig->arena, &wanted), ended.status, ended.said);
    memcpy(tried.calls, rig->calls, sizeof tried.calls);
    if (!trial->breach)
        JB_TRY(check_acts(trial->acts, ended.out, err));
    JB_TRY(read_cpu_time(rig, &tried.cpu_us, err));
    JB_TRY(verify(rig, trial, challenge, ended.out, &tried, err));

    const jb_attestation *attested = &tried.claims->attestation;
    if (attested->tier != trial->tier)
        return jb_fail(err, JB_E_DENIED, "it is attested at %s", jb_tier_names[attested->tier]);
    if (attested->outcome.kind != wanted.kind || attested->outcome.breach != wanted.breach)
        return jb_fail(err, JB_E_DENIED, "it is attested as %s, and must be %s",
                       jb_outcome_text(rig->arena, &attested->outcome),
                       jb_outcome_text(rig->arena, &wanted));
    if (out)
        *out = tried;
    return JB_OK;
}
