/* Whatever WASI calls a module makes, they stay within its memory and its preopens. The calls are
 * real, in a small tmpfs for a root. None waits, exits or uses the network.
 *
 * A byte of length and that many bytes are repeated to fill the memory. Each call is then its place
 * in the table and its arguments: a byte each, or 0xfe and two bytes, or 0xff and eight. */
#include <poll.h>

#include "engine/wasm/calls.h"
#include "fuzz.h"
#include "own_root.h"

enum { MEMORY_BYTES = 2 * PATH_MAX };

static int real_root = -1, real_cwd = -1;

static void leave_root(void)
{
    REQUIRE(real_root < 0 || (fchdir(real_root) == 0 && chroot(".") == 0 && fchdir(real_cwd) == 0));
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the tools' names
/* A report needs the real files. */
void __asan_on_error(void) __attribute__((alias("leave_root")));
void __ubsan_on_report(void) __attribute__((alias("leave_root")));

__typeof__(ppoll) __wrap_ppoll;
int __wrap_ppoll(struct pollfd *waits, nfds_t count, const struct timespec *most,
                 const sigset_t *mask)
{
    (void)most, (void)mask;
    return poll(waits, count, 0);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static uint64_t next(jb_reader *reader, size_t size)
{
    uint64_t value = 0;
    jb_bytes bytes = { 0 };
    if (jb_read(reader, jb_min(size, reader->rest.len), &bytes, &(jb_error){ 0 }) == JB_OK)
        memcpy(&value, bytes.data, bytes.len);
    return value;
}

static void make_call(jb_host *host, jb_reader *reader)
{
    const jb_host_call *call = &jb_host_calls[next(reader, 1) % jb_host_call_count];
    uint64_t arguments[JB_HOST_MAX_ARGUMENTS] = { 0 };
    for (size_t i = 0; call->signature[i] != ':'; i++) {
        uint64_t value = next(reader, 1);
        value = value < 0xfe ? value : next(reader, value == 0xfe ? 2 : 8);
        arguments[i] = call->signature[i] == 'I' ? value : (uint32_t)value;
    }
    if (call->serve != jb_call_proc_exit && strcmp(call->module, "joulebox") != 0)
        jb_host_dispatch(host, call, arguments);
}

/* The hidden files are the root, /own and /own/secret. */
enum { HIDDEN = 3 };

static void look(int root, struct stat out[HIDDEN])
{
    REQUIRE(fstat(root, &out[0]) == 0 && fstatat(root, "own", &out[1], 0) == 0 &&
            fstatat(root, "own/secret", &out[2], 0) == 0);
}

/* False if the module came to hold a hidden file. */
static bool play(jb_host *host, jb_reader *reader, const struct stat hidden[HIDDEN])
{
    for (size_t i = 0; i < host->engine->order.preopen_count; i++) {
        jb_descriptor folder = { .fd = open(host->engine->preopens[2 * i + 1], O_PATH),
                                 .type = JB_WASI_FOLDER,
                                 .rights = JB_WASI_FOLDER_RIGHTS,
                                 .preopen = host->engine->preopens[2 * i] };
        jb_descriptors_add(&host->descriptors, folder, &(uint32_t){ 0 });
    }
    while (reader->rest.len && host->descriptors.count < 100)
        make_call(host, reader);
    bool within = true;
    for (size_t number = 0; number < host->descriptors.count; number++) {
        jb_descriptor *held = jb_host_descriptor(host, number);
        struct stat info;
        if (!held)
            continue;
        within &= fstat(held->fd, &info) == 0;
        for (size_t i = 0; within && i < HIDDEN; i++)
            within = info.st_ino != hidden[i].st_ino;
        jb_descriptor_close(held);
    }
    free(host->descriptors.items);
    return within;
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    static const char *words[] = { ".", "/a", "/a", "/a", "/b", "/b" };
    static jb_host host;
    jb_engine engine = {
        .order = { .flags = JB_WASM_CLOCK | JB_WASM_RANDOM,
                   .argument_count = 2,
                   .preopen_count = 3 },
        .report = &(jb_wasm_report){ 0 },
        .arguments = words,
        .preopens = words,
    };
    jb_reader reader = { input };
    jb_bytes image = { 0 };
    if (jb_read(&reader, next(&reader, 1), &image, &(jb_error){ 0 }) != JB_OK || !image.len)
        return;
    uint8_t *memory = jb_arena_raw(arena, MEMORY_BYTES);
    for (size_t at = 0; at < MEMORY_BYTES; at += image.len)
        memcpy(memory + at, image.data, jb_min(image.len, MEMORY_BYTES - at));
    host = (jb_host){ .engine = &engine, .guest = { .base = memory, .size = MEMORY_BYTES } };

    if (real_root < 0) {
        real_cwd = open(".", O_PATH | O_CLOEXEC);
        real_root = open("/", O_PATH | O_CLOEXEC);
    }
    JB_AUTO(jb_fd_drop) int root = make_root();
    REQUIRE(mkdirat(root, "b", 0700) == 0 && symlinkat("..", root, "a/up") == 0 &&
            symlinkat("/own/secret", root, "a/out") == 0 && symlinkat("/b", root, "a/b") == 0);
    struct stat before[HIDDEN];
    struct stat after[HIDDEN];
    look(root, before);
    REQUIRE(fchdir(root) == 0 && chroot(".") == 0);
    bool within = play(&host, &reader, before);
    leave_root();
    look(root, after);
    REQUIRE(within && memcmp(before, after, sizeof before) == 0);
}
