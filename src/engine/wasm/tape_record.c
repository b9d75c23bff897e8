/* Records a run into the ring. A call costs a copy and no system call; the Supervisor hashes and
 * stores the entries on another thread. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/number.h"
#include "engine/wasm/calls.h"
#include "engine/wasm/tape.h"

enum { FIELDS = JB_JOURNAL_MAX_FIELDS_BYTES, WRITE_HEAD = JB_JOURNAL_MAX_WRITE_HEAD_BYTES };

enum { FUEL_OF_CALL = 1000 }; /* about what one costs */

_Static_assert((int)JB_WASM_BLOCK_BYTES == (int)JB_JOURNAL_MAX_ENTRY_BYTES,
               "a block bounds an entry");

void jb_record_open(jb_tape *tape)
{
    jb_engine *engine = tape->engine;
    tape->ring = mmap(NULL, sizeof *tape->ring, PROT_READ | PROT_WRITE, MAP_SHARED,
                      engine->exchange, (off_t)engine->order.journal.ring_at);
    if (tape->ring == MAP_FAILED)
        jb_engine_stop(engine, JB_WASM_OUT_OF_MEMORY, "memory");
    else
        tape->block = tape->ring->blocks[0];
}

/* Hands the block over, and waits until the next is free. */
static void turn(jb_tape *tape)
{
    jb_wasm_ring *ring = tape->ring;
    ring->block_bytes[ring->filled % JB_WASM_BLOCKS] = (uint32_t)tape->used;
    uint32_t filled = __atomic_add_fetch(&ring->filled, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &ring->filled, FUTEX_WAKE, 1);
    while (filled - __atomic_load_n(&ring->taken, __ATOMIC_ACQUIRE) == JB_WASM_BLOCKS)
        syscall(SYS_futex, &ring->taken, FUTEX_WAIT, filled - JB_WASM_BLOCKS, NULL);
    tape->block = ring->blocks[filled % JB_WASM_BLOCKS];
    tape->used = 0;
}

/* Leaves room in the block for the next entry. */
static void commit(jb_tape *tape, const jb_journal_entry *entry)
{
    tape->used += jb_journal_encode(entry, tape->block + tape->used);
    __atomic_store_n(&tape->ring->latest, (uint64_t)tape->ring->filled << 32 | tape->used,
                     __ATOMIC_RELEASE);
    if (JB_WASM_BLOCK_BYTES - tape->used < 2 * (size_t)FIELDS)
        turn(tape);
}

void jb_record_write(jb_tape *tape, uint64_t address, jb_bytes bytes)
{
    jb_journal_entry *entry = &tape->entry;
    while (bytes.len) {
        size_t at = tape->used + entry->writes.len;
        size_t len = jb_min(bytes.len, jb_left(JB_WASM_BLOCK_BYTES, at + WRITE_HEAD + FIELDS));
        if (!len) {
            entry->kind = JB_JOURNAL_PART;
            commit(tape, entry);
            entry->kind = JB_JOURNAL_CALL;
            entry->writes.len = 0;
            continue;
        }
        entry->writes.len += jb_journal_encode_write(address, jb_bytes_of(bytes.data, len),
                                                     tape->block + at + JB_JOURNAL_LENGTH_BYTES);
        tape->call_cost += len;
        address += len;
        bytes = jb_bytes_of(bytes.data + len, bytes.len - len);
    }
}

void jb_record_moment(jb_tape *tape)
{
    uint64_t fuel = tape->engine->report->fuel;
    if (!tape->finished && !jb_tape_checkpoint_is_due(tape))
        return;
    tape->work_last_kept = fuel + tape->call_cost;
    commit(tape, &(jb_journal_entry){ .kind = JB_JOURNAL_CHECKPOINT,
                                      .fuel = fuel,
                                      .number = tape->moments,
                                      .id = jb_memories_hash(tape->engine) });
}

void jb_record_no_growth(jb_tape *tape)
{
    commit(tape, &(jb_journal_entry){ .kind = JB_JOURNAL_NO_GROWTH,
                                      .fuel = tape->engine->report->fuel,
                                      .number = tape->growths });
}

uint16_t jb_record_call(jb_tape *tape, jb_host *host, const jb_host_call *call,
                        const jb_journal_entry *made)
{
    const uint64_t *arguments = made->arguments;
    jb_record_moment(tape);
    tape->call_cost += FUEL_OF_CALL;
    tape->entry = *made;
    host->guest.tape = tape;
    uint16_t result =
        call->serve == jb_call_proc_exit ? 0 : jb_host_dispatch(host, call, arguments);
    tape->entry.result = result;
    /* What is printed is in the guest's memory, where a replay finds it too. */
    if (call->serve == jb_call_fd_write && !result) {
        tape->entry.stream = jb_host_descriptor(host, arguments[0])->stream;
        if (tape->entry.stream)
            tape->entry.printed_bytes = jb_guest_load(&host->guest, arguments[3], 4);
    }
    commit(tape, &tape->entry);
    return result;
}
