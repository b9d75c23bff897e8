/* Lists of borrowed C strings, in an arena. A zeroed list is empty. */
#pragma once

#include "base/arena.h"

typedef struct {
    const char **items;
    size_t count;
} jb_strings;

void jb_strings_add(jb_arena *arena, jb_strings *list, const char *text);
void jb_strings_add_all(jb_arena *arena, jb_strings *list, const jb_strings *more);

/* Adds a copy of each part of `words` between spaces. */
void jb_strings_add_words(jb_arena *arena, jb_strings *list, const char *words);

/* Adds `text` unless the list has it already. */
void jb_strings_add_once(jb_arena *arena, jb_strings *list, const char *text);

bool jb_strings_has(const jb_strings *list, const char *text);

/* Sorts by bytes and drops duplicates. */
void jb_strings_make_set(jb_strings *list);

/* The index of `name` in a table whose unused rows are NULL, or -1. */
int jb_name_index(const char *const *names, size_t count, jb_bytes name);
