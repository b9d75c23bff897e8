/* Linked into each program's starved twin, it fails one allocation, from the heap or from an arena.
 *
 * Its orders are in a file, which it maps before the program confines itself. $STARVED names that.
 * A helper program gets no variables, so a test writes the path into its copy of the twin. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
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
extern char __executable_start, etext;

/* tests/e2e/faults.py has the same layout. */
static struct {
    int64_t doomed; /* counted from 1, over all processes */
    int64_t count;
    int64_t crash; /* the signal */
    struct site {
        int64_t caller; /* from the program's start; negative in a library */
        int64_t stack;
    } sites[]; /* as many as the file has room for */
} * orders;
static int64_t room;
static char path[256] __attribute__((used)) = "the path of the orders goes here";

static void note_crash(int signal)
{
    orders->crash = signal;
    raise(signal);
}

__attribute__((constructor)) static void map_orders(void)
{
    const char *named = getenv("STARVED");
    int fd = open(named ? named : path, O_RDWR | O_CLOEXEC);
    off_t bytes = lseek(fd, 0, SEEK_END);
    void *mapped = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (mapped == MAP_FAILED)
        return;
    room = (bytes - (off_t)sizeof *orders) / (off_t)sizeof(struct site);
    orders = mapped;
    struct sigaction once = { .sa_handler = note_crash, .sa_flags = (int)SA_RESETHAND };
    sigaction(SIGSEGV, &once, NULL);
    sigaction(SIGABRT, &once, NULL);
}

static bool fails(const char *caller)
{
    if (!orders)
        return false;
    int64_t number = __atomic_add_fetch(&orders->count, 1, __ATOMIC_RELAXED);
    bool ours = &__executable_start <= caller && caller < &etext;
    if (number <= room)
        orders->sites[number - 1] =
            (struct site){ ours ? caller - &__executable_start : -(intptr_t)caller,
                           (intptr_t)__builtin_frame_address(0) };
    if (number != orders->doomed)
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS() fails(__builtin_return_address(0))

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
