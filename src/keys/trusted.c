#include "keys/trusted.h"

#include <fcntl.h>

#include "base/append.h"
#include "base/number.h"
#include "codec/json_shape.h"
#include "host/fd.h"
#include "host/file.h"

#define TRUSTED_FILE "trusted.json"
#define TRUSTED_FORMAT "joulebox.trusted/1"

bool jb_keys_add(jb_arena *arena, jb_keys *keys, const jb_public_key *key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (memcmp(&keys->items[i], key, sizeof *key) == 0)
            return false;
    JB_APPEND(arena, keys->items, keys->count, *key);
    return true;
}

jb_json *jb_keys_json(jb_arena *arena, const jb_keys *keys)
{
    jb_json *list = jb_json_array(arena);
    for (size_t i = 0; i < keys->count; i++) {
        jb_host_id id = jb_host_id_of(&keys->items[i]);
        jb_json_append(list, jb_json_text(arena, jb_arena_text(arena, jb_str(id.text))));
    }
    return list;
}

static jb_status read_keys(jb_arena *arena, int fd, jb_keys *keys, jb_error *err)
{
    enum { FORMAT, KEYS, MEMBERS };
    static const char *const names[] = { "format", "keys" };
    const jb_json *found[MEMBERS];
    jb_bytes text = { 0 };
    jb_json *file = NULL;
    JB_TRY(jb_fd_read(arena, fd, JB_MIB, &text, err));
    JB_TRY(jb_json_parse_written(arena, text, &file, err));
    JB_TRY(jb_json_expect_format(file, TRUSTED_FORMAT, err));
    JB_TRY(jb_json_members(file, names, MEMBERS, MEMBERS, found, err));
    JB_TRY(jb_json_expect(found[KEYS], JB_JSON_ARRAY, err));
    size_t count = 0;
    JB_JSON_EACH(item, found[KEYS]) {
        jb_public_key key;
        if (++count > JB_TRUSTED_KEYS_MAX)
            return jb_json_refuse(item, err, "more than %d keys: take some out",
                                  JB_TRUSTED_KEYS_MAX);
        JB_TRY(jb_json_expect(item, JB_JSON_TEXT, err));
        JB_TRY_IN(jb_public_key_parse(item->text, &key, err), err, "line %u", item->line);
        jb_keys_add(arena, keys, &key);
    }
    return jb_arena_check(arena, err);
}

jb_status jb_trusted_read(jb_arena *arena, const jb_folder *folder, jb_keys *keys, jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    jb_status status = jb_folder_open(folder, TRUSTED_FILE, O_RDONLY, &fd, &info, err);
    if (status != JB_OK)
        return status == JB_E_NOT_FOUND ? JB_OK : status;
    if (info.st_mode & (S_IWGRP | S_IWOTH))
        return jb_fail(err, JB_E_DENIED,
                       "other users can write %s/" TRUSTED_FILE
                       ": check the keys in it, then `chmod 600` it",
                       folder->path);
    JB_TRY_IN(read_keys(arena, fd, keys, err), err, "%s/" TRUSTED_FILE, folder->path);
    return JB_OK;
}

jb_status jb_trusted_write(jb_arena *arena, const jb_folder *folder, const jb_keys *keys,
                           jb_error *err)
{
    if (keys->count > JB_TRUSTED_KEYS_MAX)
        return jb_fail(err, JB_E_DENIED,
                       "at most %d keys can be trusted: take some out of %s/" TRUSTED_FILE,
                       JB_TRUSTED_KEYS_MAX, folder->path);
    jb_json *file = jb_json_object(arena);
    jb_json_put(file, "format", jb_json_text(arena, TRUSTED_FORMAT));
    jb_json_put(file, "keys", jb_keys_json(arena, keys));
    jb_buffer text = jb_buffer_in(arena);
    JB_TRY(jb_json_pretty(&text, file, err));
    jb_buffer_add_byte(&text, '\n');
    JB_TRY(jb_arena_check(arena, err));
    return jb_folder_replace(folder, TRUSTED_FILE, jb_buffer_bytes(&text), err);
}
