#include "base/list.h"

#include <stdlib.h>

#include "base/append.h"
#include "base/text.h"

void jb_strings_add(jb_arena *arena, jb_strings *list, const char *text)
{
    JB_APPEND(arena, list->items, list->count, text);
}

void jb_strings_add_all(jb_arena *arena, jb_strings *list, const jb_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        jb_strings_add(arena, list, more->items[i]);
}

void jb_strings_add_words(jb_arena *arena, jb_strings *list, const char *words)
{
    for (jb_bytes rest = jb_str(words), word; jb_text_split(&rest, ' ', &word);)
        jb_strings_add(arena, list, jb_arena_text(arena, word));
}

void jb_strings_add_once(jb_arena *arena, jb_strings *list, const char *text)
{
    if (!jb_strings_has(list, text))
        jb_strings_add(arena, list, text);
}

bool jb_strings_has(const jb_strings *list, const char *text)
{
    return jb_name_index(list->items, list->count, jb_str(text)) >= 0;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void jb_strings_make_set(jb_strings *list)
{
    size_t ordered = 1;
    while (ordered < list->count && strcmp(list->items[ordered - 1], list->items[ordered]) < 0)
        ordered++;
    if (ordered >= list->count)
        return;
    qsort(list->items, list->count, sizeof *list->items, by_bytes);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (strcmp(list->items[kept - 1], list->items[i]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

int jb_name_index(const char *const *names, size_t count, jb_bytes name)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && jb_bytes_are(name, names[i]))
            return (int)i;
    return -1;
}
