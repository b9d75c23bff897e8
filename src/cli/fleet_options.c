/* The command line of `fleet run`. */
#include "base/text.h"
#include "cli/fleet.h"
#include "flow/fleet/crew.h"

typedef enum { ITEMS, OUT, JOBS, ENGINE, JSON, BATCH, SBATCH, NODE_STATE, OWN_OPTIONS } option;

// clang-format off
static const jb_option own_options[OWN_OPTIONS] = {
    [ITEMS] = { "--items", "FILE", "One item a line; - is stdin" },
    [OUT] = { "--out", "DIR", "A folder for the evidence and the items' output" },
    [JOBS] = { "--jobs", "N", "Items at once (default: one a processor), or Slurm tasks" },
    [ENGINE] = { "--engine", "local|slurm", "Run on this host (the default), or as job arrays" },
    [JSON] = { "--json", NULL, "Print the signed record" },
    [BATCH] = { "--batch", "N", "Slurm: items for each task (default 16)" },
    [SBATCH] = { "--sbatch", "OPTION", "Slurm: pass this on, as in --sbatch=--time=1:00:00" },
    [NODE_STATE] = { "--node-state", "DIR", "Slurm: each node keeps its key and log in DIR/NODE" },
};
// clang-format on

const jb_syntax jb_fleet_run_syntax = {
    .usage = "fleet run --items FILE --out DIR [OPTIONS] [--] PROGRAM [ARG...] {} [ARG...]",
    .about =
        "Runs PROGRAM once for each item, confined, with the item as the argument {}. Writes\n"
        "DIR/items.jsonl with every bundle, DIR/fleet.json with the signed root over them, and\n"
        "what item N printed in DIR/output/N.stdout and N.stderr. After an interruption, the same\n"
        "command goes on with the unfinished items. The status is 0 if every item completed.\n\n"
        "Give the options of `joulebox run` for grants and limits, which apply to each item.",
    .example = "  joulebox fleet run --items list.txt --out sums --read data -- sha256sum {}\n"
               "  seq 240 | joulebox fleet run --items - --out job --engine slurm --rw frames \\\n"
               "      --timeout 10m -- sh -c './render \"$1\" > \"frames/$1.png\"' sh {}",
    .options = own_options,
    .option_count = OWN_OPTIONS,
};

static jb_status read_count(const char *text, uint64_t *out, jb_error *err)
{
    if (!jb_decimal(jb_str(text), out) || !*out || *out > JB_FLEET_MAX_ITEMS)
        return jb_fail(err, JB_E_MALFORMED, "expected a whole number from 1 to %d",
                       JB_FLEET_MAX_ITEMS);
    return JB_OK;
}

static jb_status check_sbatch(const char *word, jb_error *err)
{
    static const char *const ours[] = { "--array",     "--job-name", "--requeue",
                                        "--test-only", "--wait",     "--wrap" };
    jb_bytes name = jb_bytes_of(word, strcspn(word, "="));
    /* sbatch would take any other word for the script. */
    if (!jb_starts_with(word, "--") || !word[2])
        return jb_fail(err, JB_E_MALFORMED, "expected one long option, as in --sbatch=--mem=2G");
    if (jb_name_index(ours, JB_COUNT(ours), name) >= 0)
        return jb_fail(err, JB_E_MALFORMED,
                       "the fleet submits and follows its own arrays: drop %.*s", (int)name.len,
                       word);
    if (jb_bytes_are(name, "--clusters") || jb_bytes_are(name, "--cluster"))
        return jb_fail(err, JB_E_MALFORMED,
                       "squeue must look in that cluster too: set SLURM_CLUSTERS instead");
    return JB_OK;
}

static jb_status apply(jb_arena *arena, option which, const char *value, jb_fleet_options *o,
                       jb_error *err)
{
    if (own_options[which].value && !*value)
        return jb_fail(err, JB_E_MALFORMED, "its value is empty");
    switch (which) {
    case ITEMS:
        o->items = value;
        break;
    case OUT:
        o->out = value;
        break;
    case JOBS:
    case BATCH:
        return read_count(value, which == JOBS ? &o->jobs : &o->slurm.batch, err);
    case ENGINE:
        o->on_slurm = strcmp(value, "slurm") == 0;
        if (!o->on_slurm && strcmp(value, "local") != 0)
            return jb_fail(err, JB_E_MALFORMED, "expected local or slurm");
        break;
    case SBATCH:
        JB_TRY(check_sbatch(value, err));
        jb_strings_add(arena, &o->slurm.sbatch, value);
        break;
    case NODE_STATE:
        if (*value != '/' || !value[1])
            return jb_fail(err, JB_E_MALFORMED, "expected a folder's absolute path on the nodes");
        o->slurm.nodes = value;
        break;
    case JSON:
    case OWN_OPTIONS:
        o->json = true;
    }
    return JB_OK;
}

/* Were an item spliced into a longer argument, it could become a shell's or an interpreter's code.
 */
static jb_status check_command(const jb_strings *argv, jb_error *err)
{
    if (!argv->count || strcmp(argv->items[0], JB_FLEET_MARK) == 0)
        return jb_fail(err, JB_E_MALFORMED, "name a program, and then {} for its item");
    if (!jb_strings_has(argv, JB_FLEET_MARK))
        return jb_fail(
            err, JB_E_MALFORMED,
            "no argument is {}: an item is one whole argument, and never part of one. To "
            "build on it, write sh -c 'tool --in=\"$1\"' sh {}");
    return JB_OK;
}

static jb_status check_own(const jb_fleet_options *o, const bool seen[OWN_OPTIONS], jb_error *err)
{
    if (!o->items || !o->out)
        return jb_fail(err, JB_E_MALFORMED, "%s is missing: joulebox %s",
                       o->items ? "--out" : "--items", jb_fleet_run_syntax.usage);
    for (size_t i = BATCH; i < OWN_OPTIONS; i++)
        if (seen[i] && !o->on_slurm)
            return jb_fail(err, JB_E_MALFORMED, "%s needs --engine slurm", own_options[i].name);
    if (!o->on_slurm && o->jobs > jb_crew_most_jobs())
        return jb_fail(err, JB_E_MALFORMED,
                       "--jobs: this process can hold %zu at once: ask for fewer, or raise "
                       "`ulimit -n`",
                       jb_crew_most_jobs());
    return JB_OK;
}

static jb_status sort_options(jb_arena *arena, const jb_option *table, const jb_args *args,
                              jb_fleet_options *o, jb_error *err)
{
    static const char *const unsuited[] = { "--bundle", "--journal",     "--pool",
                                            "--report", "--save-grants", "--vnc" };
    bool seen[OWN_OPTIONS] = { 0 };
    for (size_t at = 0; at < args->count; at++) {
        const jb_given *given = &args->given[at];
        const char *name = table[given->option].name;
        if (jb_name_index(unsuited, JB_COUNT(unsuited), jb_str(name)) >= 0)
            return jb_fail(err, JB_E_MALFORMED, "%s is for a single run: drop it", name);
        if (given->option >= OWN_OPTIONS) {
            if (given->value && strstr(given->value, JB_FLEET_MARK) && strcmp(name, "--env") != 0)
                return jb_fail(err, JB_E_MALFORMED,
                               "%s: {} is the item only in the program's arguments, since all "
                               "items have the same grants: name what covers them all",
                               name);
            jb_strings_add(arena, &o->slurm.run_words, jb_args_word(arena, name, given->value));
            continue;
        }
        if (seen[given->option] && given->value && given->option != SBATCH)
            return jb_fail(err, JB_E_MALFORMED, "%s is given twice, and takes one value", name);
        seen[given->option] = true;
        JB_TRY_IN(apply(arena, (option)given->option, given->value ? given->value : "", o, err),
                  err, "%s", name);
    }
    return check_own(o, seen, err);
}

/* Our options come first in one table with those of `run`, which are then read as `run` would. */
jb_status jb_fleet_options_read(jb_arena *arena, char *const *argv, jb_fleet_options *out,
                                jb_error *err)
{
    jb_syntax run = { 0 };
    jb_run_options_table(false, &run);
    jb_syntax both = jb_fleet_run_syntax;
    both.words_end_options = true;
    JB_TRY(jb_syntax_extend(arena, &both, run.options, run.option_count, err));
    jb_args args;
    JB_TRY(jb_args_read(arena, &both, argv, &args, err));
    *out = (jb_fleet_options){ .help = args.help };
    if (args.help)
        return JB_OK;
    JB_TRY(sort_options(arena, both.options, &args, out, err));
    JB_TRY(check_command(&args.words, err));
    jb_strings *words = &out->slurm.run_words;
    jb_strings_add(arena, words, "--");
    jb_strings_add_all(arena, words, &args.words);
    jb_strings_add(arena, words, NULL);
    JB_TRY(jb_arena_check(arena, err));
    words->count--;
    out->slurm.at_once = out->jobs;
    JB_TRY(jb_run_options_read(arena, &run, (char *const *)words->items, &out->run, err));
    if (out->run.pooled)
        return jb_fail(err, JB_E_UNSUPPORTED, JB_POOL_IS_FOR_RUN);
    return JB_OK;
}
