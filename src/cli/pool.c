/* joulebox pool serve and status */
#include "flow/pool/pool.h"

#include <inttypes.h>

#include "base/number.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/usage.h"
#include "core/signed.h"
#include "flow/pool/folder.h"
#include "host/clock.h"

#define ANY_PROGRAM "/bin/sh"
#define FOR_ONE_RUN "--challenge --bundle --report --save-grants --pool --quiet"

static const jb_option slots_option = { "--slots", "N",
                                        "How many to keep ready (default 4, and from S3 up 1)" };

static jb_status read_order(jb_arena *arena, const jb_syntax *syntax, const jb_syntax *of_run,
                            const jb_args *args, jb_run_options *run, uint64_t *slots,
                            jb_error *err)
{
    jb_strings words = { 0 };
    for (size_t i = 0; i < args->count; i++) {
        const jb_given *given = &args->given[i];
        const char *name = syntax->options[given->option].name;
        if (given->option != 0)
            jb_strings_add(arena, &words, jb_args_word(arena, name, given->value));
        else if (!jb_decimal(jb_str(given->value), slots) || !*slots || *slots > JB_WARM_SLOTS_MAX)
            return jb_fail(err, JB_E_MALFORMED, "--slots %.100s: expected a number from 1 to %d",
                           given->value, JB_WARM_SLOTS_MAX);
    }
    jb_strings_add(arena, &words, "--");
    jb_strings_add(arena, &words, args->words.count ? args->words.items[0] : ANY_PROGRAM);
    jb_strings_add(arena, &words, NULL);
    JB_TRY(jb_arena_check(arena, err));
    return jb_run_options_read(arena, of_run, (char *const *)words.items, run, err);
}

static int serve(jb_arena *arena, char *const *argv)
{
    jb_syntax syntax = {
        .usage = "pool serve [OPTIONS] [--] [PROGRAM [ARG...]]",
        .about =
            "Keeps jails or booted guests ready for `run --pool`, until it is interrupted. A run\n"
            "must have the same options and working directory, but brings its own command,\n"
            "--env, --input, --timeout, --cpu-time and --energy. Name PROGRAM if it is a\n"
            "module, or is not otherwise granted.",
        .example = "  joulebox pool serve --rw . &    # and wait for \"serving the pool\"\n"
                   "  joulebox run --pool --rw . -- make test",
        .options = &slots_option,
        .option_count = 1,
        .words_end_options = true,
    };
    jb_syntax of_run = { 0 };
    jb_run_options_table(false, &of_run);
    jb_syntax_borrow(arena, &syntax, &of_run, FOR_ONE_RUN);
    jb_args args;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 0, SIZE_MAX, &args, &status))
        return status;
    jb_error err;
    jb_run_options run;
    uint64_t slots = 0;
    if (read_order(arena, &syntax, &of_run, &args, &run, &slots, &err) != JB_OK)
        return jb_say_error(&err, err.status == JB_E_MALFORMED ? JB_EXIT_USAGE : JB_EXIT_REFUSED);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_pool_order order = { &run.request, slots, jb_say };
    if (jb_store_open(arena, &store, &err) == JB_OK &&
        jb_pool_serve(arena, jb_store_folder(store), &order, &err) == JB_OK)
        return 0;
    if (!args.words.count && (err.status == JB_E_NOT_FOUND || err.status == JB_E_NOT_RUNNABLE))
        jb_error_prefix(&err, "name a PROGRAM in place of " ANY_PROGRAM);
    return jb_say_error(&err, JB_EXIT_REFUSED);
}

typedef struct {
    bool served;
    const jb_json *terms;
    jb_pool_page page;
} standing;

static jb_status look(jb_arena *arena, const jb_folder *home, jb_id id, standing *out,
                      jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder folder = { .fd = -1 };
    jb_id found;
    JB_TRY(jb_pool_folder_open(arena, home, id, false, &folder, err));
    /* Before and after, so that the page of a server that is just starting is not a dead one's. */
    out->served = jb_pool_is_served(&folder);
    JB_TRY(jb_pool_book_read(&folder, &out->page, err));
    out->served = out->served || jb_pool_is_served(&folder);
    JB_TRY(jb_pool_read_terms(arena, &folder, &out->terms, err));
    JB_TRY(jb_id_of_json(arena, out->terms, &found, err));
    if (!jb_id_equal(found, id) || !jb_id_equal(out->page.account.terms_id, id))
        return jb_fail(err, JB_E_DENIED, "%s holds the files of another pool: move it away",
                       folder.path);
    return jb_pool_page_settle(&out->page, out->served, jb_now_us(), err);
}

static jb_status add_signed(jb_arena *arena, jb_store *store, const standing *pool, jb_json *list,
                            jb_error *err)
{
    jb_public_key key;
    const jb_signer *signer = NULL;
    jb_json *sealed = NULL;
    jb_id id;
    JB_TRY(jb_store_key(store, true, &key, err));
    JB_TRY(jb_store_signer(store, &signer, err));
    JB_TRY(jb_signed_seal(arena, jb_warm_account_json(arena, &pool->page.account), signer, &sealed,
                          &id, err));
    jb_json *entry = jb_json_append(list, jb_json_object(arena));
    jb_json_put(entry, "served", jb_json_bool(arena, pool->served));
    jb_json_put(entry, "terms", jb_json_alias(arena, pool->terms));
    jb_json_put(entry, "account", sealed);
    return JB_OK;
}

static void print_summary(jb_arena *arena, const standing *pool)
{
    const jb_warm_account *a = &pool->page.account;
    const jb_json *cwd = jb_json_get(pool->terms, "cwd");
    jb_print("pool         %s, %s", jb_id_format(a->terms_id).text,
             pool->served ? "served" : "not served");
    jb_print("environment  %s", jb_id_equal(a->environment, a->terms_id)
                                    ? "this host's system"
                                    : jb_id_format(a->environment).text);
    if (cwd && cwd->kind == JB_JSON_TEXT)
        jb_print("folder       %s", (const char *)cwd->text.data);
    jb_print("slots        %zu ready, %" PRIu64 " claimed, %" PRIu64 " evicted", a->count,
             a->claims, a->evictions);
    jb_print("drawn        %s (modelled): %s claimed, %s overhead, %s pending",
             jb_energy_text(arena, a->drawn_uj), jb_energy_text(arena, a->claimed_uj),
             jb_energy_text(arena, a->overhead_uj), jb_energy_text(arena, jb_warm_pending_uj(a)));
}

/* A pool that is damaged does not hide the others. */
static jb_status show_all(jb_arena *arena, bool json, bool *damaged, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_id *ids = NULL;
    size_t count = 0;
    jb_status status = jb_store_find(arena, &store, err);
    if (status != JB_E_NOT_FOUND) {
        JB_TRY(status);
        JB_TRY(jb_pool_ids(arena, jb_store_folder(store), &ids, &count, err));
    }
    jb_json *document = jb_json_object(arena);
    jb_json *list = jb_json_put(document, "pools", jb_json_array(arena));
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        standing pool;
        status = look(arena, jb_store_folder(store), ids[i], &pool, err);
        if (status != JB_OK && status != JB_E_NOT_FOUND)
            *damaged = jb_say_error(err, true);
        if (status != JB_OK)
            continue;
        if (shown++ && !json)
            jb_print("%s", "");
        if (json)
            JB_TRY(add_signed(arena, store, &pool, list, err));
        else
            print_summary(arena, &pool);
    }
    if (!shown && !json && !*damaged)
        jb_print("no pool has been served: `joulebox pool serve` starts one");
    return json ? jb_print_json(arena, document, err) : JB_OK;
}

static int show(jb_arena *arena, char *const *argv)
{
    static const jb_option options[] = { { "--json", NULL, "Print each account, signed" } };
    static const jb_syntax syntax = {
        .usage = "pool status [--json]",
        .about = "Shows each pool's slots, and where the energy that it drew has gone.",
        .example = "  joulebox pool status",
        .options = options,
        .option_count = JB_COUNT(options),
    };
    jb_args args;
    jb_error err;
    int status = 0;
    bool damaged = false;
    if (!jb_usage_read(arena, &syntax, argv, 0, 0, &args, &status))
        return status;
    if (show_all(arena, jb_usage_has(&args, 0), &damaged, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return damaged ? JB_EXIT_REFUSED : 0;
}

int jb_command_pool(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "pool serve|status ...",
        .about =
            "A warm pool keeps sandboxes ready, so that `run --pool` starts at once. Each is used\n"
            "once, and its run is charged the energy that it drew.\n\n"
            "  serve    Keep slots ready for runs with these options\n"
            "  status   Show each pool's slots and its account of energy\n\n"
            "Each has its own --help.",
        .example = "  joulebox pool serve --rw . &    # and wait for \"serving the pool\"\n"
                   "  joulebox run --pool --rw . -- make test\n"
                   "  joulebox pool status",
    };
    if (argv[0] && strcmp(argv[0], "serve") == 0)
        return serve(arena, argv + 1);
    if (argv[0] && strcmp(argv[0], "status") == 0)
        return show(arena, argv + 1);
    jb_args args;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, SIZE_MAX, &args, &status))
        return status;
    jb_say("unknown command \"%.100s\": expected serve or status", args.words.items[0]);
    return JB_EXIT_USAGE;
}
