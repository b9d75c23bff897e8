/* The start of a program's file: "#!" lines and ELF headers. What it needs is named in the file. */
#include "host/executable.h"

#include "fuzz.h"

static bool occurs(jb_bytes input, const char *text)
{
    return !text || !*text || memmem(input.data, input.len, text, strlen(text));
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    JB_AUTO(jb_fd_drop) int file = file_of(input);
    jb_executable found = { 0 };
    jb_error err;
    bool elf = jb_executable_is_elf(file);
    REQUIRE(!jb_executable_is_library(file) || occurs(input, "\177ELF"));
    if (jb_executable_read(arena, file, &found, &err) != JB_OK)
        return;
    REQUIRE(elf == !found.argument);
    REQUIRE(occurs(input, found.needs) && occurs(input, found.argument));
}
