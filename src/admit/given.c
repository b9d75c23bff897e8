#include "admit/given.h"

#include <limits.h>
#include <stdlib.h>

#include "base/append.h"
#include "base/path.h"
#include "base/text.h"
#include "host/fd.h"
#include "host/memory_file.h"
#include "jail/scratch.h"

static const char *without_dots(const char *name)
{
    while (jb_starts_with(name, "./"))
        name += strlen("./");
    return name;
}

static bool is_plain(const char *name)
{
    jb_bytes rest = jb_str(name);
    for (jb_bytes part; jb_text_split(&rest, '/', &part);)
        if (!part.len || part.len > NAME_MAX || jb_bytes_are(part, ".") || jb_bytes_are(part, ".."))
            return false;
    return *name && !jb_ends_with(name, "/") && strlen(name) <= JB_GIVEN_NAME_MAX;
}

jb_status jb_given_add(jb_arena *arena, jb_given_inputs *given, const char *name, jb_bytes contents,
                       jb_error *err)
{
    const char *below = jb_path_below(name, JB_WORKSPACE);
    const char *plain = below ? below : without_dots(name);
    if (!is_plain(plain))
        return jb_fail(err, JB_E_MALFORMED,
                       "\"%.200s\" is no name for a file in the workspace: write a relative path "
                       "without \"..\", of up to %d bytes and %d for each part",
                       name, JB_GIVEN_NAME_MAX, NAME_MAX);
    if (given->count == JB_GIVEN_FILES_MAX)
        return jb_fail(err, JB_E_MALFORMED, "more than %d files: pack them in an archive",
                       JB_GIVEN_FILES_MAX);
    JB_APPEND(arena, given->files, given->count, (jb_given_file){ plain, contents });
    return jb_arena_check(arena, err);
}

const char *jb_given_workspace(jb_arena *arena, const jb_grants *grants,
                               const jb_unit_mounts *mounts)
{
    jb_storage storage;
    jb_error later; /* admission meets it again */
    bool clear = jb_storage_compile(arena, grants, &storage, &later) != JB_OK ||
                 jb_scratch_is_clear(&storage, "/", JB_WORKSPACE);
    for (size_t i = 0; i < mounts->count; i++)
        clear = clear && !jb_path_within(mounts->items[i].at, JB_WORKSPACE);
    /* /dev is always the jail's own, so there is room in it even under a grant of "/". */
    return clear ? JB_WORKSPACE : "/dev" JB_WORKSPACE;
}

const jb_given_file *jb_given_find(const jb_given_inputs *given, const char *workspace,
                                   const char *path)
{
    const char *name = path[0] == '/' ? jb_path_below(path, workspace) : without_dots(path);
    for (size_t i = 0; name && i < given->count; i++)
        if (strcmp(given->files[i].name, name) == 0)
            return &given->files[i];
    return NULL;
}

int jb_given_open(const jb_given_file *file)
{
    return jb_memory_file("given", file->contents);
}

static int by_path(const void *left, const void *right)
{
    return jb_path_compare(((const jb_input *)left)->path, ((const jb_input *)right)->path);
}

jb_status jb_given_bind(jb_arena *arena, const jb_given_inputs *given, jb_unit *unit, jb_error *err)
{
    if (!given->count && !given->stdin_id)
        return JB_OK;
    jb_input *inputs = jb_arena_array(arena, given->count + unit->input_count + 1, sizeof *inputs);
    JB_TRY(jb_arena_check(arena, err));
    size_t count = 0;
    for (; count < given->count; count++)
        inputs[count] = (jb_input){ jb_path_join(arena, unit->cwd, given->files[count].name),
                                    jb_id_of(given->files[count].contents) };
    JB_TRY(jb_arena_check(arena, err));
    qsort(inputs, count, sizeof *inputs, by_path);
    for (size_t i = 1; i < count; i++)
        if (jb_path_within(inputs[i].path, inputs[i - 1].path))
            return jb_fail(err, JB_E_MALFORMED,
                           "the files %.300s and %.300s cannot both exist: rename one",
                           inputs[i - 1].path, inputs[i].path);
    for (size_t i = 0; i < unit->input_count; i++)
        inputs[count++] = unit->inputs[i];
    if (given->stdin_id)
        inputs[count++] = (jb_input){ "-", *given->stdin_id };
    unit->inputs = inputs;
    unit->input_count = count;
    return JB_OK;
}
