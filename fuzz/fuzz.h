/* What the fuzzers share. Each NAME.c here defines fuzz_one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/number.h"
#include "codec/json.h"
#include "host/fd.h"
#include "host/file.h"

/* Stops the fuzzer when a property does not hold. */
#define REQUIRE(property) \
    ((property) ? (void)0 \
                : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #property), abort()))

static void fuzz_one(jb_arena *arena, jb_bytes input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(256 * JB_MIB);
    fuzz_one(&arena, jb_bytes_of(data, size));
    return 0;
}

static inline jb_bytes jcs(jb_arena *arena, const jb_json *value)
{
    jb_bytes bytes = { 0 };
    jb_error err;
    REQUIRE(jb_jcs(arena, value, &bytes, &err) == JB_OK);
    return bytes;
}

/* A file that holds the bytes, open at its start. */
static inline int file_of(jb_bytes bytes)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(pwrite(fd, bytes.data, bytes.len, 0) == (ssize_t)bytes.len);
    return fd;
}

static inline jb_json *parse(jb_arena *arena, jb_bytes text)
{
    jb_json *value = NULL;
    jb_error err;
    REQUIRE(jb_json_parse(arena, text, &value, &err) == JB_OK);
    return value;
}
