#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/log_verify.h"
#include "cli/print.h"
#include "cli/usage.h"
#include "store/reader.h"

enum { RECENT_RUNS = 20, SHORT_ID_LEN = 15, COMMAND_BYTES = 60 };

enum { ALL, HEAD, JSON };
static const jb_option options[] = {
    [ALL] = { "--all", NULL, "List every run" },
    [HEAD] = { "--head", "ID",
               "For `verify`: a head that you kept, which the chain must still have" },
    [JSON] = { "--json", NULL, "Print JSON" },
};

static const jb_syntax syntax = {
    .usage = "log [verify] [OPTIONS]",
    .about = "Lists the last 20 runs, oldest first. Each is verified before it is shown.\n"
             "`log verify` checks the whole log: every signature and stored profile, the hash\n"
             "chain and the order of the runs. Its status is 1 if the log is invalid.",
    .example = "  joulebox log\n"
               "  joulebox log --all --json | jq -r '.[].attestation_id'\n"
               "  head=$(joulebox log verify --json | jq -r .head)   # keep it elsewhere\n"
               "  joulebox log verify --head \"$head\"",
    .options = options,
    .option_count = JB_COUNT(options),
};

/* The field width that pads `text` to so many characters, since printf counts bytes. */
static int width(const char *text, int characters)
{
    for (; *text; text++)
        characters += (*text & 0xc0) == 0x80;
    return characters;
}

static const char *shortened(jb_arena *arena, const char *text)
{
    size_t len = COMMAND_BYTES;
    if (strlen(text) <= len)
        return text;
    while (len && (text[len] & 0xc0) == 0x80)
        len--;
    return jb_arena_format(arena, "%.*s...", (int)len, text);
}

static void print_columns(const char *id, const char *start, const char *tier, const char *time,
                          const char *energy, const char *outcome, const char *command)
{
    jb_print("%-*.*s  %-19s  %-4s  %*s  %*s  %-25s  %s", SHORT_ID_LEN, SHORT_ID_LEN, id, start,
             tier, width(time, 8), time, width(energy, 11), energy, outcome, command);
}

static void print_run(jb_arena *arena, const jb_claims *claims)
{
    const jb_attestation *a = &claims->attestation;
    jb_id_text id = jb_id_format(claims->attestation_id);
    print_columns(id.text, jb_claims_start_text(arena, claims), jb_tier_names[a->tier],
                  jb_duration_text(arena, a->finished_at_us - a->started_at_us),
                  jb_energy_text(arena, claims->total.estimated_uj),
                  jb_outcome_text(arena, &a->outcome),
                  shortened(arena, jb_claims_command_text(arena, claims)));
}

/* Nothing that a line claims is shown unless it verifies. */
static jb_status list_line(jb_bytes line, uint64_t offset, const jb_trust *trust, bool json,
                           jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    jb_expect expect = { .keys = trust->keys.items,
                         .key_count = trust->keys.count,
                         .history = true };
    jb_record record = { 0 };
    jb_error why;
    bool authentic = jb_record_verify(&arena, line, &expect, &record, &why) == JB_OK;
    if (!authentic) {
        jb_arena_drop(&arena);
        jb_error_prefix(&why, "the line at byte %" PRIu64, offset);
    }
    if (json) {
        jb_json *entry = authentic ? jb_claims_json(&arena, record.claims) : jb_json_object(&arena);
        jb_json_put(entry, "authentic", jb_json_bool(&arena, authentic));
        if (!authentic)
            jb_json_put(entry, "reason", jb_json_printable(&arena, why.text));
        return jb_print_json(&arena, entry, err);
    }
    if (authentic)
        print_run(&arena, record.claims);
    else
        jb_print("NOT VERIFIED: %s", why.text);
    return jb_arena_check(&arena, err);
}

static jb_status list(const jb_log *log, const jb_trust *trust, bool all, bool json, jb_error *err)
{
    JB_AUTO(jb_log_reader_drop) jb_log_reader reader = { .log = log };
    if (!all)
        JB_TRY(jb_log_last_lines(log, RECENT_RUNS, &reader.offset, err));
    if (reader.offset && !json)
        jb_say("these are the last %d runs; --all lists the rest too", RECENT_RUNS);
    if (json)
        jb_print("[");
    else if (log->end)
        print_columns("ID", "STARTED (UTC)", "TIER", "TIME", "EST. ENERGY", "OUTCOME", "COMMAND");
    else
        jb_say("no run is logged yet");
    while (jb_log_has_next(&reader) && !ferror(stdout)) {
        uint64_t offset = reader.offset;
        jb_bytes line = { 0 };
        JB_TRY(jb_log_next(&reader, &line, err));
        JB_TRY(list_line(line, offset, trust, json, err));
        if (json && jb_log_has_next(&reader))
            jb_print(",");
    }
    if (json)
        jb_print("]");
    return JB_OK;
}

static jb_status list_runs(jb_arena *arena, const jb_trust *trust, const jb_args *args,
                           jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    jb_status status = jb_store_find(arena, &store, err);
    if (status == JB_OK)
        JB_TRY(jb_log_open(jb_store_folder(store), false, &log, err));
    else if (status != JB_E_NOT_FOUND)
        return status;
    return list(&log, trust, jb_usage_has(args, ALL), jb_usage_has(args, JSON), err);
}

static jb_status read_head(const jb_args *args, jb_id *head, const jb_id **kept, jb_error *err)
{
    for (size_t i = 0; i < args->count; i++) {
        const jb_given *given = &args->given[i];
        if (given->option != HEAD)
            continue;
        if (!args->words.count || *kept)
            return jb_fail(err, JB_E_MALFORMED, "--head is for `log verify`, which takes one");
        if (!jb_id_parse(jb_str(given->value), head))
            return jb_fail(
                err, JB_E_MALFORMED,
                "--head must be whole, as `log verify` prints it: \"b3:\" and 43 characters");
        *kept = head;
    }
    return JB_OK;
}

int jb_command_log(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    jb_trust trust;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 0, 1, &args, &exit_status))
        return exit_status;
    if (args.words.count && strcmp(args.words.items[0], "verify") != 0) {
        jb_say("the only word that `log` takes is `verify`; `joulebox show ID` prints one run");
        return JB_EXIT_USAGE;
    }
    if (args.words.count && jb_usage_has(&args, ALL)) {
        jb_say("--all is for the list: `log verify` always checks every run");
        return JB_EXIT_USAGE;
    }
    jb_id head;
    const jb_id *kept = NULL;
    if (read_head(&args, &head, &kept, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (jb_trust_load(arena, &trust, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    if (!args.words.count)
        return list_runs(arena, &trust, &args, &err) == JB_OK ? 0
                                                              : jb_say_error(&err, JB_EXIT_REFUSED);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    if (jb_store_find(arena, &store, &err) != JB_OK) {
        jb_error_prefix(&err, "there is no log to verify");
        return jb_say_error(&err, JB_EXIT_REFUSED);
    }
    return jb_log_verify(arena, jb_store_folder(store), &trust, kept, jb_usage_has(&args, JSON));
}
