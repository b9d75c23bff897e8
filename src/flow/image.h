/* Gets the image of an environment (§14): from the cache, or else fetched, checked and unpacked. */
#pragma once

#include "core/oci.h"

typedef struct {
    const char *reference;
    const char *digest;   /* unless NULL, the image that is meant, wherever its tag has gone */
    const char *folder;   /* that a layout's relative path starts from */
    bool pull;            /* ask a registry about a tag, even if its answer is remembered */
    uint64_t cache_bytes; /* for all images, and so for each */
    JB_PRINTF(1) void (*tell)(const char *format, ...); /* hears of long work, unless NULL */
} jb_image_wish;

typedef struct {
    const char *tree, *digest, *platform;
    const jb_json *config;
} jb_image_found;

/* It forks and runs a jail, so the caller has one thread and no key. The image stays in the cache
 * until this process ends. */
JB_MUST_USE jb_status jb_image_get(jb_arena *arena, const jb_image_wish *wish, jb_image_found *out,
                                   jb_error *err);
