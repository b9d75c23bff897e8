#include "host/mounts.h"

#include <fcntl.h>

#include "base/append.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "host/file.h"

/* The kernel writes a space, tab, newline or backslash as \ooo. */
static const char *unescape(jb_arena *arena, jb_bytes field)
{
    char *text = jb_arena_raw(arena, field.len + 1);
    if (!text)
        return "";
    size_t len = 0;
    for (size_t i = 0; i < field.len; i++) {
        const uint8_t *at = field.data + i;
        bool octal = at[0] == '\\' && field.len - i >= 4;
        text[len++] = (char)(octal ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : at[0]);
        i += octal ? 3 : 0;
    }
    text[len] = '\0';
    return text;
}

static bool read_line(jb_arena *arena, jb_bytes line, jb_mount *out)
{
    enum { DEVICE = 2, ROOT, POINT, FLAGS, HEAD_FIELDS };
    enum { TYPE, OPTIONS = 2, TAIL_FIELDS };
    jb_bytes head[HEAD_FIELDS] = { 0 };
    jb_bytes tail[TAIL_FIELDS] = { 0 };
    for (size_t i = 0; i < HEAD_FIELDS; i++)
        if (!jb_text_split(&line, ' ', &head[i]))
            return false;
    for (jb_bytes field = { 0 }; !jb_bytes_are(field, "-");)
        if (!jb_text_split(&line, ' ', &field))
            return false;
    for (size_t i = 0; i < TAIL_FIELDS; i++)
        if (!jb_text_split(&line, ' ', &tail[i]))
            return false;
    *out = (jb_mount){
        .device = jb_arena_text(arena, head[DEVICE]),
        .root = unescape(arena, head[ROOT]),
        .point = unescape(arena, head[POINT]),
        .type = jb_arena_text(arena, tail[TYPE]),
        .options = jb_arena_text(arena, tail[OPTIONS]),
        .flags = jb_arena_text(arena, head[FLAGS]),
    };
    return true;
}

jb_status jb_mounts_read(jb_arena *arena, jb_mounts *out, jb_error *err)
{
    jb_bytes table = { 0 };
    if (jb_file_read(arena, AT_FDCWD, "/proc/self/mountinfo", 32 * JB_MIB, &table, err) != JB_OK) {
        jb_error cause = *err;
        return jb_fail(err, JB_E_UNSUPPORTED, "/proc/self/mountinfo: %.300s: mount /proc",
                       cause.text);
    }
    jb_mounts mounts = { 0 };
    for (jb_bytes line = { 0 }; jb_text_split(&table, '\n', &line) && line.len;) {
        jb_mount mount = { 0 };
        if (!read_line(arena, line, &mount))
            return jb_fail(err, JB_E_SYSTEM, "/proc/self/mountinfo: line %zu is cut short",
                           mounts.count + 1);
        JB_APPEND(arena, mounts.items, mounts.count, mount);
        JB_TRY(jb_arena_check(arena, err));
    }
    JB_TRY(jb_arena_check(arena, err));
    *out = mounts;
    return JB_OK;
}

const jb_mount *jb_mounts_holding(const jb_mounts *mounts, const char *path)
{
    const jb_mount *holder = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        const jb_mount *mount = &mounts->items[i];
        if (jb_path_within(path, mount->point) &&
            (!holder || jb_path_within(mount->point, holder->point)))
            holder = mount;
    }
    return holder;
}

jb_strings jb_mounts_aliases(jb_arena *arena, const jb_mounts *mounts, const char *folder)
{
    jb_strings aliases = { 0 };
    jb_strings_add(arena, &aliases, folder);
    const jb_mount *home = jb_mounts_holding(mounts, folder);
    if (!home)
        return aliases;
    const char *inner = jb_path_join(arena, home->root, jb_path_below(folder, home->point));
    for (size_t i = 0; i < mounts->count; i++) {
        const jb_mount *mount = &mounts->items[i];
        const char *rest =
            jb_path_within(mount->root, inner) ? "" : jb_path_below(inner, mount->root);
        if (!rest || strcmp(mount->device, home->device) != 0)
            continue;
        const char *alias = jb_path_join(arena, mount->point, rest);
        if (jb_mounts_holding(mounts, alias) == mount)
            jb_strings_add_once(arena, &aliases, alias);
    }
    return aliases;
}
