/* joulebox fleet verify */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/fleet.h"
#include "cli/history.h"
#include "cli/named_file.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/usage.h"
#include "cli/verify_options.h"
#include "flow/fleet/audit.h"

enum { ITEM, ROOT, OWN_OPTIONS };

static const jb_option own_options[OWN_OPTIONS] = {
    [ITEM] = { "--item", "TEXT", "The proof must be of this item" },
    [ROOT] = { "--root", "ID", "The fleet must have this root" },
};

static const jb_syntax verify_syntax = {
    .usage = "fleet verify DIR|PROOF [OPTIONS]",
    .about =
        "Checks a whole fleet with its items' output, or one item's proof (a file, or - for\n"
        "stdin), offline. The keys are for the fleet's record, which vouches for those of its\n"
        "nodes. Every other option of `joulebox verify` applies to each bundle. The status is 0\n"
        "if it is valid, 1 if it is not, and 2 for a mistake in the options.",
    .example = "  joulebox fleet verify sums --require-completed\n"
               "  joulebox fleet verify proof.json --key host.pub --item data/a.csv --stdout a.txt",
};

typedef struct {
    jb_arena *arena;
    const char *path;
    const char *own[OWN_OPTIONS];
    jb_id root;
    jb_verify_options options;
    jb_fleet_proven found; /* of a whole fleet, only `fleet` */
    bool output_missing;
} check;

static bool is_folder(const char *path)
{
    struct stat info;
    return strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Ours follow those of `verify` in the table, and are taken out before it reads the rest. */
static jb_status read_options(check *c, jb_args *args, jb_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < args->count; i++) {
        jb_given given = args->given[i];
        size_t own = given.option - jb_verify_syntax.option_count;
        if (given.option < jb_verify_syntax.option_count)
            args->given[kept++] = given;
        else if (c->own[own])
            return jb_fail(err, JB_E_MALFORMED, "%s is given twice, and takes one value",
                           own_options[own].name);
        else
            c->own[own] = given.value;
    }
    args->count = kept;
    c->path = args->words.items[0];
    if (c->own[ROOT] && !jb_id_parse(jb_str(c->own[ROOT]), &c->root))
        return jb_fail(err, JB_E_MALFORMED, "--root: expected b3: and 43 characters");
    if (c->own[ITEM] && is_folder(c->path))
        return jb_fail(err, JB_E_MALFORMED, "--item is for a proof: make one with `fleet prove`");
    JB_TRY(jb_verify_options_read(c->arena, args, &c->options, err));
    if (c->options.journal)
        return jb_fail(err, JB_E_MALFORMED, "--journal is for a single run: drop it");
    return JB_OK;
}

static jb_status verify_proof(check *c, const jb_expect *expect, jb_error *err)
{
    const size_t most = JB_FLEET_RECORD_MAX_BYTES + JB_FLEET_ENTRY_MAX_BYTES;
    jb_bytes text = { 0 };
    jb_json *proof = NULL;
    if (jb_named_file_read(c->arena, c->path, most, &text, err) != JB_OK ||
        jb_json_parse(c->arena, text, &proof, err) != JB_OK) {
        jb_error_prefix(err, "%.200s", c->path);
        return err->status = JB_E_MALFORMED;
    }
    if (jb_json_get(proof, "core"))
        return jb_fail(err, JB_E_MALFORMED,
                       "a record alone shows no item: name its folder, or a proof");
    JB_TRY(jb_fleet_proof_verify(c->arena, proof, expect, &c->found, err));
    if (c->own[ITEM] && !jb_bytes_are(c->found.entry.item, c->own[ITEM]))
        return jb_fail(err, JB_E_DENIED, "it is the proof of another item, \"%.200s\"",
                       (const char *)c->found.entry.item.data);
    return JB_OK;
}

static jb_status verify(check *c, jb_error *err)
{
    jb_trust *trust = &c->options.trust;
    if (!trust->named)
        JB_TRY(jb_trust_load(c->arena, trust, err));
    jb_expect expect = c->options.expect;
    expect.keys = trust->keys.items;
    expect.key_count = trust->keys.count;
    JB_AUTO(jb_progress_drop) jb_progress progress = jb_progress_start("checking the fleet");
    jb_fleet_audit audit = { c->path, jb_progress_show, &progress };
    JB_TRY(is_folder(c->path) ? jb_fleet_verify_all(c->arena, &audit, &expect, &c->found.fleet,
                                                    &c->output_missing, err)
                              : verify_proof(c, &expect, err));
    if (c->own[ROOT] && !jb_id_equal(c->root, c->found.fleet.root))
        return jb_fail(err, JB_E_DENIED, "it is of another fleet, whose root is %s",
                       jb_id_format(c->found.fleet.root).text);
    return JB_OK;
}

static jb_json *verdict_json(const check *c)
{
    jb_arena *arena = c->arena;
    const jb_fleet_proven *found = &c->found;
    jb_json *verdict = jb_json_object(arena);
    jb_json_put(verdict, "valid", jb_json_bool(arena, true));
    jb_json_put(verdict, "root", jb_id_json(arena, found->fleet.root));
    jb_json_put(verdict, "count", jb_json_uint(arena, found->fleet.count));
    jb_json_put(verdict, "host_id", jb_host_id_json(arena, found->fleet.key));
    if (found->claims) {
        jb_json_put(verdict, "number", jb_json_uint(arena, found->number));
        jb_json_put(verdict, "item",
                    jb_system_text_json(arena, (const char *)found->entry.item.data));
        jb_json_put(verdict, "claims", jb_claims_json(arena, found->claims));
    } else {
        jb_json_put(verdict, "completed", jb_json_uint(arena, found->fleet.sums.completed));
        jb_json_put(verdict, "estimated_uj", jb_json_uint(arena, found->fleet.sums.estimated_uj));
    }
    return verdict;
}

static void print_valid(const check *c)
{
    const jb_fleet_proven *found = &c->found;
    jb_host_id host = jb_host_id_of(found->fleet.key);
    bool ours = c->options.trust.own_first && found->fleet.key == c->options.trust.keys.items;
    const char *signer = ours ? "this host" : host.text;
    if (!found->claims) {
        jb_print("valid: %s, signed by %s", jb_fleet_summary(c->arena, &found->fleet), signer);
        return;
    }
    const jb_attestation *run = &found->claims->attestation;
    jb_print("valid: item %" PRIu64 " of %" PRIu64 " (%.200s) %s at %s, root %s, signed by %s",
             found->number, found->fleet.count, (const char *)found->entry.item.data,
             jb_outcome_text(c->arena, &run->outcome), jb_tier_names[run->tier],
             jb_id_format(found->fleet.root).text, signer);
    jb_strings caveats = jb_claims_caveats(c->arena, found->claims);
    for (size_t i = 0; i < caveats.count; i++)
        jb_print("%s", caveats.items[i]);
}

int jb_command_fleet_verify(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_syntax syntax = verify_syntax;
    syntax.options = jb_verify_syntax.options;
    syntax.option_count = jb_verify_syntax.option_count;
    if (jb_syntax_extend(arena, &syntax, own_options, OWN_OPTIONS, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &exit_status))
        return exit_status;
    check c = { .arena = arena };
    if (read_options(&c, &args, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (verify(&c, &err) != JB_OK) {
        jb_trust_add_remedy(&c.options.trust, &err);
        return jb_say_invalid(c.options.json, "invalid: ", &err);
    }
    if (c.output_missing)
        jb_say("note: the folder has no output/, so what the items printed was not checked");
    if (!c.options.json)
        print_valid(&c);
    else if (jb_print_json(arena, verdict_json(&c), &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return 0;
}
