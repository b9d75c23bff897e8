/* Lists a folder. Only jb_listing_names allocates. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/types.h>

#include "base/list.h"

/* Start it as { .fd = FD }. The descriptor stays the caller's. */
typedef struct {
    int fd;
    size_t at, len;
    _Alignas(struct dirent64) char entries[4096];
} jb_listing;

/* The next entry but "." and "..", valid until the next call. At the end NULL, with errno zero
 * unless the listing failed. */
static inline const struct dirent64 *jb_listing_next(jb_listing *listing)
{
    for (;;) {
        if (listing->at == listing->len) {
            errno = 0;
            ssize_t got = getdents64(listing->fd, listing->entries, sizeof listing->entries);
            if (got <= 0)
                return NULL;
            listing->at = 0;
            listing->len = (size_t)got;
        }
        const struct dirent64 *entry = (const void *)(listing->entries + listing->at);
        listing->at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    }
}

/* Adds the names that start with `prefix`, from where `fd` stands, and makes `out` a set. Fails
 * with errno set, and keeps those that it had by then. */
bool jb_listing_names(jb_arena *arena, int fd, const char *prefix, jb_strings *out);
