/* joulebox durable verify */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/durable.h"
#include "cli/named_file.h"
#include "cli/print.h"
#include "cli/trust.h"
#include "cli/usage.h"

enum { JSON, RECORD, KEY, HEAD };

jb_status jb_durable_check_untampered(const jb_run_record *record, jb_error *err)
{
    if (!record->tampered)
        return JB_OK;
    return jb_fail(err, JB_E_DENIED,
                   "the record is authentic, but %" PRIu64
                   " of its executions ended in tamper (§7.5)",
                   record->tampered);
}

static jb_status read_expect(jb_arena *arena, const jb_args *args, jb_id *head, jb_run_expect *out,
                             jb_error *err)
{
    jb_keys keys = { 0 };
    for (const jb_given *given = args->given; args->count && given < args->given + args->count;
         given++) {
        jb_public_key key;
        if (given->option == HEAD && (out->head || !jb_id_parse(jb_str(given->value), head)))
            return jb_fail(err, JB_E_MALFORMED, "--head takes one id: \"b3:\" and 43 characters");
        if (given->option == HEAD)
            out->head = head;
        if (given->option != KEY)
            continue;
        JB_TRY_IN(jb_trust_read_key(arena, given->value, &key, err), err, "--key");
        jb_keys_add(arena, &keys, &key);
    }
    out->keys = keys.items;
    out->key_count = keys.count;
    return jb_arena_check(arena, err);
}

static jb_status verify_file(jb_arena *arena, const char *path, jb_run_expect expect,
                             jb_run_record *out, jb_error *err)
{
    jb_trust trust = { .named = true };
    jb_bytes lines = { 0 };
    if (!expect.keys) {
        JB_TRY(jb_trust_load(arena, &trust, err));
        expect.keys = trust.keys.items;
        expect.key_count = trust.keys.count;
    }
    JB_TRY_IN(jb_named_file_read(arena, path, JB_RUN_RECORD_MAX_BYTES, &lines, err), err, "%.300s",
              path);
    if (jb_run_record_read(arena, lines, &expect, out, err) == JB_OK)
        return JB_OK;
    jb_trust_add_remedy(&trust, err);
    return err->status;
}

int jb_command_durable_verify(jb_arena *arena, char *const *argv)
{
    static const jb_option options[] = {
        [JSON] = { "--json", NULL, "Print JSON" },
        [RECORD] = { "--record", NULL, "NAME is a file that `durable show --record` wrote, or -" },
        [KEY] = { "--key", "KEY", "Accept only these signers: hex, a did:key or a file" },
        [HEAD] = { "--head", "ID", "A head seen earlier, which the chain must have reached" },
    };
    static const jb_syntax syntax = {
        .usage = "durable verify NAME [OPTIONS]",
        .about = "Checks a run's chain from its genesis, with every signature and bundle, and the\n"
                 "snapshot of a run that is suspended.",
        .example = "  joulebox durable verify work\n"
                   "  joulebox durable verify --record work.jsonl --key did:key:z6Mk...",
        .options = options,
        .option_count = JB_COUNT(options),
    };
    jb_args args;
    jb_error err;
    jb_id head;
    jb_run_expect expect = { 0 };
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &status))
        return status;
    if (read_expect(arena, &args, &head, &expect, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    bool valid = jb_usage_has(&args, RECORD)
                     ? verify_file(arena, run.name, expect, &run.record, &err) == JB_OK
                     : jb_durable_open(&run, JB_DURABLE_LOOK, NULL, &err) == JB_OK &&
                           jb_durable_verify(&run, expect, &err) == JB_OK;
    valid = valid && jb_durable_check_untampered(&run.record, &err) == JB_OK;
    status = valid ? 0 : JB_EXIT_REFUSED;
    if (jb_usage_has(&args, JSON)) {
        jb_json *facts = valid ? jb_durable_record_json(arena, &run.record) : jb_json_object(arena);
        jb_json_put(facts, "valid", jb_json_bool(arena, valid));
        if (!valid)
            jb_json_put(facts, "reason", jb_json_printable(arena, err.text));
        return jb_print_json(arena, facts, &err) == JB_OK ? status
                                                          : jb_say_error(&err, JB_EXIT_REFUSED);
    }
    if (valid)
        jb_print(
            "valid: %s, head %s",
            jb_durable_summary(arena, run.record.suspended ? "suspended" : "active", &run.record),
            jb_id_format(run.record.head).text);
    else
        jb_say("invalid: %s", err.text);
    return status;
}
