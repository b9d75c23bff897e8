/* Command lines, read against a table of options. */
#pragma once

#include "base/list.h"

typedef struct {
    const char *name;  /* "--memory" */
    const char *value; /* what its value is called in the help, or NULL when it takes none */
    const char *help;
} jb_option;

typedef struct {
    const char *usage;   /* what follows "joulebox " */
    const char *about;   /* a few lines */
    const char *example; /* whole command lines */
    const jb_option *options;
    size_t option_count;
    bool words_end_options; /* the first word that is no option starts a command line of its own */
} jb_syntax;

typedef struct {
    size_t option; /* its row in the table */
    const char *value;
} jb_given;

typedef struct {
    jb_given *given; /* in the order typed */
    size_t count;
    jb_strings words;
    bool help;
} jb_args;

/* Takes "--name value" and "--name=value", and "--" before words. `argv` ends with NULL and starts
 * after the command's name. An unknown option is refused with the closest known one. */
JB_MUST_USE jb_status jb_args_read(jb_arena *arena, const jb_syntax *syntax, char *const *argv,
                                   jb_args *out, jb_error *err);

/* Adds options at the end of a syntax's table. */
JB_MUST_USE jb_status jb_syntax_extend(jb_arena *arena, jb_syntax *syntax, const jb_option *more,
                                       size_t count, jb_error *err);

/* Adds those of `from`, except the ones named in `but`, between spaces. A failure is the arena's.
 */
void jb_syntax_borrow(jb_arena *arena, jb_syntax *syntax, const jb_syntax *from, const char *but);

/* An option as one word, "--name=value", for a command that passes it on. */
const char *jb_args_word(jb_arena *arena, const char *name, const char *value);

void jb_args_help(const jb_syntax *syntax);
