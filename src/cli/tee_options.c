#include "cli/tee_options.h"

#include <unistd.h>

#include "cli/named_file.h"

jb_status jb_tee_options_read(jb_arena *arena, const jb_syntax *syntax, const jb_args *args,
                              jb_tee_options *out, jb_error *err)
{
    jb_tee_options read = { 0 };
    for (size_t i = 0; i < args->count; i++) {
        const char *name = syntax->options[args->given[i].option].name;
        if (jb_tee_is_option(name))
            JB_TRY(jb_tee_options_add(arena, &read, name, args->given[i].value, err));
    }
    *out = read;
    return JB_OK;
}

jb_status jb_tee_report_read(jb_arena *arena, const char *path, jb_bytes *out, jb_error *err)
{
    JB_TRY_IN(jb_named_file_read(arena, path, JB_TEE_MAX_FILE_BYTES, out, err), err, "%.200s",
              path);
    return JB_OK;
}
