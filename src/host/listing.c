#include "host/listing.h"

#include "base/text.h"

bool jb_listing_names(jb_arena *arena, int fd, const char *prefix, jb_strings *out)
{
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; (entry = jb_listing_next(&listing));)
        if (jb_starts_with(entry->d_name, prefix))
            jb_strings_add(arena, out, jb_arena_text(arena, jb_str(entry->d_name)));
    int cause = errno;
    jb_strings_make_set(out);
    errno = cause;
    return cause == 0;
}
