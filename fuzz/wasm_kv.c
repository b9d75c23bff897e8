/* Whatever the store replies, a module's memory changes only in the buffer that it gave, and a list
 * holds whole keys. The first byte picks the call, and the second the buffer's size. */
#include "engine/wasm/guest.c" // NOLINT(bugprone-suspicious-include): no library has it
#include "engine/wasm/kv.c"    // NOLINT(bugprone-suspicious-include): likewise
#include "fuzz.h"

enum { KEY = 0, LENGTH = 4, BUFFER = 8, MEMORY_BYTES = 512, UNTOUCHED = 0xa5 };

/* The host has its connection and no tape, so neither is reached. */
bool jb_host_may(jb_host *host, uint32_t grant)
{
    (void)host, (void)grant;
    abort();
}

void jb_record_write(struct jb_tape *tape, uint64_t address, jb_bytes bytes)
{
    (void)tape, (void)address, (void)bytes;
    abort();
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    static jb_host host;
    (void)arena;
    if (input.len < 2)
        return;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    JB_AUTO(jb_fd_drop) int store = ends[1];
    REQUIRE(jb_fd_write(store, jb_bytes_of(input.data + 2, input.len - 2)));
    REQUIRE(shutdown(store, SHUT_WR) == 0);
    uint8_t memory[MEMORY_BYTES];
    memset(memory, UNTOUCHED, sizeof memory);
    host.guest = (jb_guest){ .base = memory, .size = sizeof memory };
    host.has_kv = true;
    host.kv = ends[0];

    uint64_t size = input.data[1];
    bool lists = input.data[0] & 1;
    int failure =
        lists ? jb_call_kv_list(&host, (const uint64_t[]){ KEY, 1, KEY, 0, BUFFER, size, LENGTH })
              : jb_call_kv_get(&host, (const uint64_t[]){ KEY, 1, BUFFER, size, LENGTH });
    jb_fd_drop(&host.kv);
    uint64_t len = failure ? 0 : jb_guest_load(&host.guest, LENGTH, 4);
    REQUIRE(!host.guest.faulted && len <= size && memory[KEY] == UNTOUCHED);
    REQUIRE(!lists || !len || memory[BUFFER + len - 1] == '\0');
    for (size_t at = BUFFER + len; at < sizeof memory; at++)
        REQUIRE(memory[at] == UNTOUCHED);
}
