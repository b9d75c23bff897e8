#include "base/path.h"

#include "base/text.h"

const char *jb_path_below(const char *path, const char *folder)
{
    if (strcmp(folder, "/") == 0)
        return path[0] == '/' ? path + 1 : NULL;
    size_t len = strlen(folder);
    if (strncmp(path, folder, len) != 0)
        return NULL;
    if (path[len] == '/')
        return path + len + 1;
    return path[len] == '\0' ? path + len : NULL;
}

bool jb_path_is_plain(const char *path)
{
    jb_bytes rest = jb_str(path);
    for (jb_bytes part; jb_text_split(&rest, '/', &part);)
        if (part.len == 0 || jb_bytes_are(part, ".") || jb_bytes_are(part, ".."))
            return false;
    return *path && !jb_ends_with(path, "/");
}

const char *jb_path_join(jb_arena *arena, const char *folder, const char *name)
{
    if (*name == '\0')
        return folder;
    jb_buffer joined = jb_buffer_in(arena);
    jb_buffer_add_text(&joined, folder);
    if (!jb_ends_with(folder, "/"))
        jb_buffer_add_byte(&joined, '/');
    jb_buffer_add_text(&joined, name);
    return jb_buffer_text(&joined);
}

const char *jb_path_parent(jb_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return "/";
    return jb_arena_text(arena, jb_bytes_of(path, (size_t)(slash - path)));
}

const char *jb_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int rank(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

int jb_path_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}
