/* joulebox durable show and list */
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/durable.h"
#include "cli/print.h"
#include "cli/usage.h"
#include "codec/json_peek.h"
#include "codec/rfc3339.h"
#include "host/clock.h"
#include "host/file.h"

enum { JSON, RECORD };

const char *jb_durable_summary(jb_arena *arena, const char *state, const jb_run_record *record)
{
    uint64_t idle_uj = record->idle_uj + jb_run_record_parked_uj(record, jb_now_us());
    const char *lost =
        jb_arena_format(arena, " and %" PRIu64 " that left no evidence", record->interruptions);
    return jb_arena_format(
        arena, "%s, %" PRIu64 " execution%s%s, %s in all (estimated; %s idle)", state,
        record->executions, record->executions == 1 ? "" : "s", record->interruptions ? lost : "",
        jb_energy_text(arena, record->executed_uj + idle_uj), jb_energy_text(arena, idle_uj));
}

static int print_json(jb_arena *arena, const jb_json *value)
{
    jb_error err;
    return jb_print_json(arena, value, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
}

int jb_durable_tell(const jb_durable *run, const char *done, bool json)
{
    if (json)
        return print_json(run->arena, jb_durable_json(run));
    jb_say("%s, head %s",
           jb_durable_summary(run->arena, jb_arena_format(run->arena, "%s %s", done, run->name),
                              &run->record),
           jb_id_format(run->record.head).text);
    return 0;
}

static const char *detail(jb_arena *arena, const jb_json *segment)
{
    const jb_json *snapshot = jb_json_get(segment, "snapshot");
    const jb_json *argv = jb_json_get(segment, "argv");
    jb_outcome outcome;
    if (jb_json_get(segment, "idle_uj"))
        return jb_arena_format(arena, "%s idle",
                               jb_energy_text(arena, jb_json_peek_uint(segment, "idle_uj")));
    if (snapshot)
        return jb_arena_format(arena, "%s, %s",
                               jb_size_text(arena, jb_json_peek_uint(snapshot, "bytes")),
                               jb_json_peek_text(snapshot, "files"));
    if (!argv || argv->kind != JB_JSON_ARRAY ||
        jb_outcome_read(jb_json_get(segment, "outcome"), &outcome, &(jb_error){ 0 }) != JB_OK)
        return "";
    jb_buffer line = jb_buffer_in(arena);
    JB_JSON_EACH(word, argv) {
        jb_buffer_add_byte(&line, ' ');
        jb_buffer_add_text(&line, word->kind == JB_JSON_TEXT
                                      ? jb_text_shell_word(arena, (const char *)word->text.data)
                                      : "?");
    }
    bool cut = line.len > 100 || jb_json_get(segment, "omitted_words");
    return jb_arena_format(arena, "%s, %s:%.100s%s", jb_outcome_text(arena, &outcome),
                           jb_energy_text(arena, jb_json_peek_uint(segment, "estimated_uj")),
                           jb_buffer_text(&line), cut ? " ..." : "");
}

int jb_command_durable_show(jb_arena *arena, char *const *argv)
{
    static const jb_option options[] = {
        [JSON] = { "--json", NULL, "Print JSON, with the unit and its grants" },
        [RECORD] = { "--record", NULL, "Print the signed record, for `durable verify --record`" },
    };
    static const jb_syntax syntax = {
        .usage = "durable show NAME [--json | --record]",
        .about = "Prints a run's history and its total energy: that of its executions, and of the\n"
                 "time that it was parked, up to now. `durable verify` checks the signatures.",
        .example = "  joulebox durable show work",
        .options = options,
        .option_count = JB_COUNT(options),
    };
    static const char *const shown[] = { "tier",     "unit_id", "grants_id",
                                         "manifest", "head",    "workspace" };
    jb_args args;
    jb_error err;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &status))
        return status;
    if (jb_usage_has(&args, JSON) && jb_usage_has(&args, RECORD)) {
        jb_say("--json and --record both want stdout: drop one");
        return JB_EXIT_USAGE;
    }
    jb_json *segments = jb_usage_has(&args, RECORD) ? NULL : jb_json_array(arena);
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    if (jb_durable_open(&run, JB_DURABLE_LOOK, segments, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    if (jb_usage_has(&args, RECORD)) {
        if (isatty(STDOUT_FILENO))
            jb_say("the record's exact bytes are not for a terminal: redirect stdout");
        else if (!jb_fd_write(STDOUT_FILENO, run.lines))
            jb_say("cannot write to stdout: %m");
        else
            return 0;
        return JB_EXIT_REFUSED;
    }
    jb_json *facts = jb_durable_json(&run);
    jb_json_put(facts, "segments", segments);
    jb_json_put(facts, "unit", jb_run_unit_json(arena, &run.record.unit));
    if (jb_usage_has(&args, JSON) || arena->failed)
        return print_json(arena, facts);
    jb_print("%s: %s", run.name, jb_durable_summary(arena, jb_durable_state(&run), &run.record));
    for (size_t i = 0; i < JB_COUNT(shown); i++)
        if (*jb_json_peek_text(facts, shown[i]))
            jb_print("  %-10s %s", shown[i], jb_json_peek_text(facts, shown[i]));
    JB_JSON_EACH(segment, segments) {
        const char *more = detail(arena, segment);
        jb_print("%s  %-*s%s",
                 jb_rfc3339(arena, (int64_t)(jb_json_peek_uint(segment, "at_us") / 1000000)),
                 *more ? 11 : 0, jb_json_peek_text(segment, "kind"), more);
    }
    return 0;
}

int jb_command_durable_list(jb_arena *arena, char *const *argv)
{
    static const jb_option options[] = { [JSON] = { "--json", NULL, "Print JSON" } };
    static const jb_syntax syntax = {
        .usage = "durable list [--json]",
        .about = "Lists this host's durable runs, with their state and energy.",
        .example = "  joulebox durable list",
        .options = options,
        .option_count = JB_COUNT(options),
    };
    jb_args args;
    jb_error err;
    jb_strings names;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 0, 0, &args, &status))
        return status;
    if (jb_durable_names(arena, &names, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    jb_json *list = jb_json_array(arena);
    for (size_t i = 0; i < names.count; i++) {
        JB_AUTO(jb_arena_drop) jb_arena own = jb_arena_capped(JB_GIB);
        JB_AUTO(jb_durable_drop)
        jb_durable run = jb_durable_named(&own, names.items[i], -1, jb_say);
        bool whole = jb_durable_open(&run, JB_DURABLE_LOOK, NULL, &err) == JB_OK;
        run.arena = arena;
        jb_json *facts =
            jb_json_append(list, whole ? jb_durable_json(&run) : jb_json_object(arena));
        const char *why = whole ? "" : jb_text_printable_in(arena, err.text);
        if (!whole) {
            jb_json_put(facts, "name", jb_json_text(arena, run.name));
            jb_json_put(facts, "error", jb_json_text(arena, why));
        }
        if (!jb_usage_has(&args, JSON))
            jb_print("%s: %s", run.name,
                     whole ? jb_durable_summary(arena, jb_durable_state(&run), &run.record) : why);
    }
    return jb_usage_has(&args, JSON) ? print_json(arena, list) : 0;
}
