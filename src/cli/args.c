#include "cli/args.h"

#include <stdio.h>

#include "base/append.h"
#include "base/text.h"

static jb_status refuse_unknown(jb_arena *arena, const jb_syntax *syntax, const char *name,
                                jb_error *err)
{
    jb_strings names = { 0 };
    for (size_t i = 0; i < syntax->option_count; i++)
        jb_strings_add(arena, &names, syntax->options[i].name);
    const char *closest = jb_text_closest(name, names.items, names.count);
    if (closest)
        return jb_fail(err, JB_E_MALFORMED, "unknown option %.100s: did you mean %s?", name,
                       closest);
    return jb_fail(err, JB_E_MALFORMED, "unknown option %.100s: --help lists the options", name);
}

/* Reads the option at `*argv`, and leaves `*argv` at the last word that it took. */
static jb_status read_option(jb_arena *arena, const jb_syntax *syntax, char *const **argv,
                             jb_given *out, jb_error *err)
{
    const char *word = **argv;
    jb_bytes name = jb_bytes_of(word, strcspn(word, "="));
    size_t row = 0;
    while (row < syntax->option_count && !jb_bytes_are(name, syntax->options[row].name))
        row++;
    if (row == syntax->option_count)
        return refuse_unknown(arena, syntax, jb_arena_text(arena, name), err);
    const jb_option *option = &syntax->options[row];
    const char *value = word[name.len] ? word + name.len + 1 : NULL;
    if (value && !option->value)
        return jb_fail(err, JB_E_MALFORMED, "%s takes no value", option->name);
    if (!value && option->value) {
        value = *++*argv;
        if (!value || strcmp(value, "--") == 0)
            return jb_fail(err, JB_E_MALFORMED, "%s needs a value: %s %s", option->name,
                           option->name, option->value);
    }
    *out = (jb_given){ row, value };
    return JB_OK;
}

jb_status jb_args_read(jb_arena *arena, const jb_syntax *syntax, char *const *argv, jb_args *out,
                       jb_error *err)
{
    jb_args args = { 0 };
    for (bool options_open = true; *argv; argv++) {
        const char *word = *argv;
        if (!options_open || word[0] != '-' || word[1] == '\0') {
            jb_strings_add(arena, &args.words, word);
            options_open = options_open && !syntax->words_end_options;
        } else if (strcmp(word, "--") == 0) {
            options_open = false;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            args.help = true;
            break;
        } else {
            jb_given given = { 0 };
            JB_TRY(read_option(arena, syntax, &argv, &given, err));
            JB_APPEND(arena, args.given, args.count, given);
        }
    }
    JB_TRY(jb_arena_check(arena, err));
    *out = args;
    return JB_OK;
}

jb_status jb_syntax_extend(jb_arena *arena, jb_syntax *syntax, const jb_option *more, size_t count,
                           jb_error *err)
{
    jb_option *table = jb_arena_array(arena, syntax->option_count + count, sizeof *table);
    JB_TRY(jb_arena_check(arena, err));
    memcpy(table, syntax->options, syntax->option_count * sizeof *table);
    memcpy(table + syntax->option_count, more, count * sizeof *table);
    syntax->options = table;
    syntax->option_count += count;
    return JB_OK;
}

void jb_syntax_borrow(jb_arena *arena, jb_syntax *syntax, const jb_syntax *from, const char *but)
{
    jb_option *table =
        jb_arena_array(arena, syntax->option_count + from->option_count, sizeof *table);
    if (!table)
        return;
    for (size_t i = 0; i < syntax->option_count; i++)
        table[i] = syntax->options[i];
    for (size_t i = 0; i < from->option_count; i++)
        if (!jb_text_lists(jb_str(but), ' ', from->options[i].name))
            table[syntax->option_count++] = from->options[i];
    syntax->options = table;
}

const char *jb_args_word(jb_arena *arena, const char *name, const char *value)
{
    return value ? jb_arena_format(arena, "%s=%s", name, value) : name;
}

void jb_args_help(const jb_syntax *syntax)
{
    enum { COLUMN = 26 };
    printf("Usage: joulebox %s\n\n%s\n", syntax->usage, syntax->about);
    if (syntax->option_count)
        printf("\nOptions:\n");
    for (size_t i = 0; i < syntax->option_count; i++) {
        const jb_option *option = &syntax->options[i];
        int width = printf("  %s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", width < COLUMN ? COLUMN - width : 1, "", option->help);
    }
    printf("\nExample:\n%s\n", syntax->example);
}
