/* Linked into joulebox-starved, it fails allocation number $FAIL_ALLOCATION, from the heap or from
 * an arena. With $LIST_ALLOCATIONS it writes a line for each to that file: its kind, who asked for
 * it and how deep the stack was. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's and glibc's
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(jb_arena_raw);
WRAPPED(jb_arena_array);
WRAPPED(jb_arena_grow);
WRAPPED(jb_arena_text);
WRAPPED(jb_arena_format);
extern char __executable_start;

static long doomed;
static long count;
static int list = -1;

__attribute__((constructor)) static void read_orders(void)
{
    const char *number = getenv("FAIL_ALLOCATION");
    const char *path = getenv("LIST_ALLOCATIONS");
    doomed = number ? strtol(number, NULL, 10) : 0;
    if (!path)
        return;
    /* Far above the numbers that a child gives to its own descriptors. */
    int low = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    list = fcntl(low, F_DUPFD_CLOEXEC, 900);
    close(low);
}

static bool fails(const char *kind, const char *caller)
{
    char line[80];
    if (list >= 0) {
        int len = snprintf(line, sizeof line, "%s %#tx %p\n", kind, caller - &__executable_start,
                           (void *)line);
        (void)!write(list, line, (size_t)len);
    }
    if (__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS() fails(__func__, __builtin_return_address(0))

void *malloc(size_t size)
{
    return FAILS() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return FAILS() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return FAILS() ? NULL : __libc_realloc(ptr, size);
}

void *__wrap_jb_arena_raw(jb_arena *arena, size_t size)
{
    return __real_jb_arena_raw(arena, FAILS() ? SIZE_MAX : size);
}

void *__wrap_jb_arena_array(jb_arena *arena, size_t items, size_t size)
{
    return __real_jb_arena_array(arena, FAILS() ? SIZE_MAX : items, size);
}

void *__wrap_jb_arena_grow(jb_arena *arena, void *items, size_t held, size_t size)
{
    bool may_move = (held & (held - 1)) == 0;
    return may_move && FAILS() ? __real_jb_arena_raw(arena, SIZE_MAX)
                               : __real_jb_arena_grow(arena, items, held, size);
}

const char *__wrap_jb_arena_text(jb_arena *arena, jb_bytes bytes)
{
    arena->failed |= FAILS();
    return __real_jb_arena_text(arena, bytes);
}

JB_PRINTF(2) const char *__wrap_jb_arena_format(jb_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = __real_jb_arena_raw(arena, FAILS() || len < 0 ? SIZE_MAX : (size_t)len + 1);
    if (!text)
        return "";
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return text;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
