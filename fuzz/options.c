/* The command line of `run`, a word to a line: the grants that it comes to read back unchanged.
 * Options that would fetch an image or read a file of the host are left out. */
#include "base/text.h"
#include "cli/quantity.h"
#include "cli/run_options.h"
#include "core/grants.h"
#include "fuzz.h"

enum { WORDS_MAX = 32 };

static bool reads_the_host(const char *word)
{
    return strstr(word, "--environment") || strstr(word, "--grants") ||
           strstr(word, "--allow-ex") || strstr(word, "--deny-ex");
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    char *argv[WORDS_MAX + 1] = { 0 };
    size_t count = 0;
    jb_error err;
    for (jb_bytes line = { 0 }; count < WORDS_MAX && jb_text_split(&input, '\n', &line);) {
        const char *word = jb_arena_text(arena, line);
        for (jb_quantity kind = 0; kind <= JB_PLAIN_COUNT; kind++) {
            uint64_t value = 0;
            REQUIRE(jb_quantity_parse(kind, word, &value, &err) != JB_OK ||
                    value <= JB_INTEGER_MAX);
        }
        if (!reads_the_host(word))
            argv[count++] = (char *)word;
    }
    jb_syntax syntax = { .usage = "run" };
    jb_run_options options;
    jb_grants again;
    jb_id id;
    jb_run_options_table(false, &syntax);
    if (jb_run_options_read(arena, &syntax, argv, &options, &err) != JB_OK || options.help)
        return;
    jb_bytes text = jcs(arena, jb_grants_json(arena, &options.request.grants));
    REQUIRE(jb_grants_read_canonical(arena, parse(arena, text), &again, &id, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(text, jcs(arena, jb_grants_json(arena, &again))));
}
