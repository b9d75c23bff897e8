/* joulebox replay */
#include "flow/replay.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/history.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/usage.h"
#include "cli/verify_options.h"

enum { BUNDLE, KEY, QUIET, JSON };

static const jb_option options[] = {
    [BUNDLE] = { "--bundle", "FILE", "The run's evidence: a file, `-`, `last` or an id" },
    [KEY] = { "--key", "KEY", "Accept only this key: hex, a did:key or a file. May repeat" },
    [QUIET] = { "--quiet", NULL, "Check the module's output without printing it" },
    [JSON] = { "--json", NULL, "Print the verdict as JSON, in place of that output" },
};

static const jb_syntax syntax = {
    .usage = "replay JOURNAL --bundle FILE [OPTIONS] MODULE",
    .about =
        "Runs a WebAssembly module again on the inputs that `run --journal` recorded, with no\n"
        "access to files, the network or the key-value store. It verifies the bundle, and checks\n"
        "the module, the journal, each state hash, the fuel, the outcome and the output against\n"
        "it. The status is 0 if all are the same, 1 if not, and 2 for a mistake in the options.",
    .example = "  joulebox run --read data --journal run.journal --bundle run.json tool.wasm\n"
               "  joulebox replay run.journal --bundle run.json tool.wasm",
    .options = options,
    .option_count = JB_COUNT(options),
};

static jb_status read_options(jb_arena *arena, const jb_args *args, const char **bundle,
                              jb_trust *trust, jb_error *err)
{
    for (size_t i = 0; i < args->count; i++) {
        const jb_given *given = &args->given[i];
        if (given->option == BUNDLE && *bundle)
            return jb_fail(err, JB_E_MALFORMED, "--bundle is given twice, and takes one value");
        if (given->option == BUNDLE)
            *bundle = given->value;
        if (given->option == KEY)
            JB_TRY_IN(jb_verify_add_key(arena, given->value, trust, err), err, "--key %.200s",
                      given->value);
    }
    if (!*bundle)
        return jb_fail(err, JB_E_MALFORMED,
                       "name the run's evidence: add --bundle FILE, or --bundle last");
    return JB_OK;
}

static void show_progress(void *progress, uint64_t done, uint64_t all)
{
    if (done < all)
        jb_progress_show(progress, done, all);
    else
        jb_progress_drop(progress);
}

static jb_status replay(jb_arena *arena, jb_replay_request request, jb_replayed *out, jb_error *err)
{
    JB_AUTO(jb_progress_drop) jb_progress progress = jb_progress_start("checking the journal");
    request.progress = show_progress;
    request.context = &progress;
    return jb_replay(arena, &request, out, err);
}

static int refuse(bool json, uint64_t entry, const jb_error *why)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_error err;
    jb_say("%s", why->text);
    jb_json *verdict = jb_json_object(&arena);
    if (entry)
        jb_json_put(verdict, "entry", jb_json_uint(&arena, entry));
    jb_json_put(verdict, "reason", jb_json_printable(&arena, why->text));
    jb_json_put(verdict, "valid", jb_json_bool(&arena, false));
    if (json && jb_print_json(&arena, verdict, &err) != JB_OK)
        jb_say("%s", err.text);
    return JB_EXIT_REFUSED;
}

static jb_json *verdict_json(jb_arena *arena, const jb_claims *claims, const jb_replayed *replayed)
{
    jb_json *verdict = jb_json_object(arena);
    jb_json_put(verdict, "attestation_id", jb_id_json(arena, claims->attestation_id));
    jb_json_put(verdict, "checkpoints", jb_json_uint(arena, replayed->checkpoints));
    jb_json_put(verdict, "entries", jb_json_uint(arena, replayed->entries));
    jb_json_put(verdict, "fuel", jb_json_uint(arena, replayed->fuel));
    jb_json_put(verdict, "journal_root", jb_id_json(arena, claims->attestation.journal_root));
    jb_json_put(verdict, "outcome", jb_outcome_json(arena, &claims->attestation.outcome));
    if (replayed->checkpoints)
        jb_json_put(verdict, "state", jb_id_json(arena, replayed->state));
    jb_json_put(verdict, "valid", jb_json_bool(arena, true));
    return verdict;
}

int jb_command_replay(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 2, 2, &args, &exit_status))
        return exit_status;
    const char *bundle = NULL;
    jb_verify_options expected = { .json = jb_usage_has(&args, JSON) };
    if (read_options(arena, &args, &bundle, &expected.trust, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);

    jb_replay_request request = {
        .journal = args.words.items[0],
        .module = args.words.items[1],
        .prints = !expected.json && !jb_usage_has(&args, QUIET),
    };
    jb_replayed replayed = { 0 };
    if (jb_verify_named(arena, bundle, &expected, &request.claims, &err) != JB_OK ||
        replay(arena, request, &replayed, &err) != JB_OK)
        return refuse(expected.json, replayed.differing_entry, &err);
    if (!expected.json)
        jb_say("replayed: %s, with the same output, fuel (%" PRIu64 ") and state (%" PRIu64
               " checkpoint%s in %" PRIu64 " entries), signed by %s",
               jb_outcome_text(arena, &request.claims->attestation.outcome), replayed.fuel,
               replayed.checkpoints, replayed.checkpoints == 1 ? "" : "s", replayed.entries,
               jb_trust_signer_text(arena, &expected.trust, request.claims));
    else if (jb_print_json(arena, verdict_json(arena, request.claims, &replayed), &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return 0;
}
