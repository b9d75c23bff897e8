/* joulebox build verify */
#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/build.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/named_file.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/usage.h"
#include "cli/verify_options.h"
#include "core/provenance.h"
#include "store/ledger.h"
#include "store/reader.h"

#define FILE_MAX_BYTES (256 * JB_MIB)

enum { KEY, HEAD, BUILD_ID, OUTPUT, CHALLENGE, MIN_TIER, REQUIRE_COMPLETED, JSON };

static const jb_option options[] = {
    [KEY] = { "--key", "KEY", "Accept only this key: hex, a did:key or a file. May repeat" },
    [HEAD] = { "--head", "ID", "The receipt with this id must be there: a head that you kept" },
    [BUILD_ID] = { "--build-id", "ID", "The last build must have completed, with this identity" },
    [OUTPUT] = { "--output", "PATH",
                 "It must have left this output, or this workspace. May repeat" },
    [CHALLENGE] = { "--challenge", "HEX", "Its steps must have been given these 32 bytes" },
    [MIN_TIER] = { "--min-tier", "Sn", "None of its steps may have run at a lower tier" },
    [REQUIRE_COMPLETED] = { "--require-completed", NULL, "It must have completed" },
    [JSON] = { "--json", NULL, "Print the verdict and the last build as JSON" },
};

static const jb_syntax syntax = {
    .usage = "build verify [FILE] [OPTIONS]",
    .about =
        "Checks this host's build ledger offline: each receipt, each step's evidence, and the\n"
        "chain. With FILE, or `-` for stdin, it checks what `build export` wrote instead. The\n"
        "status is 0 if it is valid, 1 if it is not, and 2 for a mistake in the options.",
    .example = "  joulebox build verify\n"
               "  joulebox build verify receipt.json --key builder.pub --output app",
    .options = options,
    .option_count = JB_COUNT(options),
};

typedef struct {
    jb_verify_options given; /* its inputs are the outputs that are expected */
    const jb_id *head, *build_id;
    jb_build_link remembered; /* this host's own head, or zeroed */
    jb_arena scratch;         /* holds `last` */
    jb_build last;
    uint64_t count;
    bool met_head, chained;
} audit;

static void audit_drop(audit *held)
{
    jb_arena_drop(&held->scratch);
}

static jb_status read_id(jb_arena *arena, const jb_given *given, const jb_id **out, jb_error *err)
{
    jb_id *id = jb_arena_raw(arena, sizeof *id);
    JB_TRY(jb_arena_check(arena, err));
    if (*out || !jb_id_parse(jb_str(given->value), id))
        return jb_fail(err, JB_E_MALFORMED, "%s takes one whole id: \"b3:\" and 43 characters",
                       options[given->option].name);
    *out = id;
    return JB_OK;
}

/* The options that `verify` has too are read by its code. */
static jb_status read_options(jb_arena *arena, const jb_args *args, audit *a, jb_error *err)
{
    jb_args shared = { .given = jb_arena_array(arena, args->count, sizeof *shared.given) };
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0; i < args->count; i++) {
        const jb_given *given = &args->given[i];
        const char *name = given->option == OUTPUT ? "--input" : options[given->option].name;
        if (given->option == HEAD || given->option == BUILD_ID)
            JB_TRY(read_id(arena, given, given->option == HEAD ? &a->head : &a->build_id, err));
        for (size_t row = 0; row < jb_verify_syntax.option_count; row++)
            if (strcmp(jb_verify_syntax.options[row].name, name) == 0)
                shared.given[shared.count++] = (jb_given){ row, given->value };
    }
    if (jb_verify_options_read(arena, &shared, &a->given, err) == JB_OK)
        return JB_OK;
    jb_error why = *err;
    return jb_starts_with(why.text, "--input ")
               ? jb_fail(err, why.status, "--output%s", why.text + strlen("--input"))
               : why.status;
}

static jb_status take(audit *a, jb_bytes text, bool is_last, jb_error *err)
{
    jb_expect expect = { .keys = a->given.trust.keys.items,
                         .key_count = a->given.trust.keys.count };
    if (is_last) {
        expect.challenge = a->given.expect.challenge;
        expect.min_tier = a->given.expect.min_tier;
    }
    jb_build_link prev = a->last.link;
    jb_json *document = NULL;
    jb_arena_drop(&a->scratch);
    text.data = (const uint8_t *)jb_arena_text(&a->scratch, text);
    JB_TRY(jb_arena_check(&a->scratch, err));
    JB_TRY_IN(jb_json_parse(&a->scratch, text, &document, err), err, "not a build receipt");
    jb_status status = !a->chained && jb_provenance_is_envelope(document)
                           ? jb_provenance_open(&a->scratch, document, &expect, &a->last, err)
                           : jb_build_open(&a->scratch, document, &expect, &a->last, err);
    if (status != JB_OK) {
        jb_trust_add_remedy(&a->given.trust, err);
        return status;
    }
    const jb_build_link *link = &a->last.link;
    if (a->chained)
        JB_TRY(jb_build_follows(&a->last, &prev, err));
    if (link->number == a->remembered.number &&
        !jb_id_equal(link->receipt_id, a->remembered.receipt_id))
        return jb_fail(err, JB_E_DENIED, "it is not the build that " JB_LEDGER_HEAD_FILE " names");
    a->met_head = a->met_head || (a->head && jb_id_equal(*a->head, link->receipt_id));
    a->count++;
    return JB_OK;
}

static jb_status take_ledger(jb_arena *arena, audit *a, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_AUTO(jb_log_drop) jb_log ledger = { .fd = -1 };
    jb_status status = jb_store_find(arena, &store, err);
    a->chained = true;
    if (status != JB_OK)
        return status == JB_E_NOT_FOUND ? JB_OK : status;
    /* The head first: it is written last, so a build that ends meanwhile does no harm. */
    JB_TRY(jb_ledger_head(jb_store_folder(store), &a->remembered, err));
    JB_TRY(jb_log_open_named(jb_store_folder(store), JB_LEDGER_FILE, false, &ledger, err));
    JB_AUTO(jb_log_reader_drop) jb_log_reader reader = { .log = &ledger };
    JB_AUTO(jb_progress_drop) jb_progress progress = jb_progress_start("checking the ledger");
    while (jb_log_has_next(&reader)) {
        jb_bytes line = { 0 };
        JB_TRY(jb_log_next(&reader, &line, err));
        JB_TRY_IN(take(a, line, !jb_log_has_next(&reader), err), err, "line %" PRIu64,
                  a->count + 1);
        jb_progress_show(&progress, reader.offset, ledger.end);
    }
    if (a->count < a->remembered.number)
        return jb_fail(err, JB_E_DENIED,
                       "the ledger ends at build %" PRIu64 ", but once reached %" PRIu64 " (§12)",
                       a->count, a->remembered.number);
    return JB_OK;
}

/* An indented document's first line is only a brace. A ledger's is a whole receipt. */
static bool is_ledger(jb_bytes text)
{
    jb_bytes first = { 0 };
    if (!jb_text_split(&text, '\n', &first) || text.len == 0)
        return false;
    first.len -= first.len && first.data[first.len - 1] == '\r';
    return first.len && first.data[first.len - 1] == '}' && text.data[0] == '{';
}

static jb_status take_file(jb_arena *arena, const char *path, audit *a, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY_IN(jb_named_file_read(arena, path, FILE_MAX_BYTES, &text, err), err, "%.200s", path);
    while (text.len && isspace(text.data[text.len - 1]))
        text.len--;
    a->chained = is_ledger(text);
    if (!a->chained)
        return take(a, text, true, err);
    for (jb_bytes line; jb_text_split(&text, '\n', &line);)
        JB_TRY_IN(take(a, line, text.len == 0, err), err, "line %" PRIu64, a->count + 1);
    return JB_OK;
}

/* A file can be written so that it has a folder's id, so neither may pass for the other. */
static bool left(const jb_build *build, const jb_input *given)
{
    struct stat info;
    if (stat(given->path, &info) == 0 && S_ISDIR(info.st_mode))
        return build->after_known && jb_id_equal(build->after_id, given->id);
    for (size_t i = 0; i < build->output_count; i++)
        if (jb_id_equal(build->outputs[i].id, given->id))
            return true;
    return false;
}

static jb_status appraise(jb_arena *arena, const audit *a, jb_error *err)
{
    const jb_expect *expect = &a->given.expect;
    const jb_build *last = &a->last;
    if (a->head && !a->met_head)
        return jb_fail(err, JB_E_DENIED, "no receipt in it has the id given with --head");
    if (a->count == 0)
        return a->build_id || expect->input_count || expect->challenge || expect->min_tier ||
                       expect->require_completed
                   ? jb_fail(err, JB_E_DENIED, "there is no build to hold to those options")
                   : JB_OK;
    if (a->build_id && !jb_id_equal(*a->build_id, last->link.build_id))
        return jb_fail(err, JB_E_DENIED, "the build's id is %s, not the expected one (§12)",
                       jb_id_format(last->link.build_id).text);
    /* The identity has no outcome in it: a build whose last step failed has that of a good one. */
    if ((expect->require_completed || a->build_id || expect->input_count) &&
        !jb_build_completed(last))
        return jb_fail(err, JB_E_DENIED, "it did not complete, as required: it %s",
                       jb_build_outcome_text(arena, last));
    for (size_t i = 0; i < expect->input_count; i++)
        if (!left(last, &expect->inputs[i]))
            return jb_fail(
                err, JB_E_DENIED,
                "%.300s is neither an output of the build nor the workspace that it left",
                expect->inputs[i].path);
    return JB_OK;
}

static jb_status check(jb_arena *arena, const jb_args *args, audit *a, jb_error *err)
{
    if (!a->given.trust.named)
        JB_TRY(jb_trust_load(arena, &a->given.trust, err));
    JB_TRY(args->words.count ? take_file(arena, args->words.items[0], a, err)
                             : take_ledger(arena, a, err));
    return appraise(arena, a, err);
}

static void print_valid(jb_arena *arena, const audit *a)
{
    const jb_build *last = &a->last;
    if (a->count == 0) {
        jb_print("valid: 0 builds");
        return;
    }
    if (a->chained)
        jb_print("valid: %" PRIu64 " build%s, head %s", a->count, a->count == 1 ? "" : "s",
                 jb_id_format(last->link.receipt_id).text);
    jb_print("%s: build %" PRIu64 " %s, id %s, signed by %s", a->chained ? "last" : "valid",
             last->link.number, jb_build_outcome_text(arena, last),
             jb_id_format(last->link.build_id).text,
             jb_trust_signer_text(arena, &a->given.trust, last->steps[0].claims));
}

int jb_command_build_verify(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    JB_AUTO(audit_drop) audit a = { .scratch = jb_arena_capped(2 * JB_GIB) };
    if (!jb_usage_read(arena, &syntax, argv, 0, 1, &args, &exit_status))
        return exit_status;
    if (read_options(arena, &args, &a, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    bool valid = check(arena, &args, &a, &err) == JB_OK;
    if (!valid)
        jb_say("invalid: %s", err.text);
    if (a.given.json) {
        jb_json *verdict = jb_json_object(arena);
        jb_json_put(verdict, "valid", jb_json_bool(arena, valid));
        jb_json_put(verdict, valid ? "builds" : "reason",
                    valid ? jb_json_uint(arena, a.count) : jb_json_printable(arena, err.text));
        if (valid && a.count)
            jb_json_put(verdict, "last", jb_build_summary_json(arena, &a.last));
        if (jb_print_json(arena, verdict, &err) != JB_OK)
            return jb_say_error(&err, JB_EXIT_REFUSED);
    } else if (valid) {
        print_valid(arena, &a);
    }
    return valid ? 0 : JB_EXIT_REFUSED;
}
