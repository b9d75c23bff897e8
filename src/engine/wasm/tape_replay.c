/* Replays the journal that comes on stdin. No host call is served: each gets the result and the
 * writes that were recorded, once it is seen to be the call that was recorded. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/number.h"
#include "engine/wasm/tape.h"

static void conclude(jb_tape *tape, jb_wasm_verdict verdict)
{
    tape->engine->report->replay.verdict = verdict;
    jb_engine_exit(JB_WASM_EXIT_STOPPED);
}

JB_PRINTF(2) static void diverge(jb_tape *tape, const char *format, ...)
{
    jb_wasm_report *report = tape->engine->report;
    va_list values;
    va_start(values, format);
    vsnprintf(report->text, sizeof report->text, format, values);
    va_end(values);
    conclude(tape, JB_WASM_DIVERGED);
}

/* Whether this is where the recorded run was killed. */
static bool is_cut_here(const jb_tape *tape)
{
    return tape->engine->order.journal.cut_short && tape->entry.kind == JB_JOURNAL_END &&
           tape->engine->report->fuel >= tape->entry.fuel;
}

/* The module goes no further than that: what killed the run might kill the replay too. */
static void stop_if_cut(jb_tape *tape)
{
    if (is_cut_here(tape) && !tape->unprinted_bytes[0] && !tape->unprinted_bytes[1])
        conclude(tape, JB_WASM_MATCHED);
}

/* The Supervisor has checked the file, but it may have changed since. */
static void advance(jb_tape *tape)
{
    jb_error err;
    tape->engine->report->replay.entry++;
    if (jb_journal_next(tape->reader, &tape->entry, &err) != JB_OK ||
        (tape->entry.kind == JB_JOURNAL_END &&
         memcmp(tape->reader->hash.bytes, tape->engine->order.journal.root, BLAKE3_OUT_LEN) != 0))
        diverge(tape, "the journal changed while it was being replayed");
    stop_if_cut(tape);
}

static long read_input(void *context, uint8_t *out, size_t most)
{
    (void)context;
    return read(STDIN_FILENO, out, most);
}

void jb_replay_open(jb_tape *tape)
{
    static jb_journal_reader reader;
    reader.read = read_input;
    tape->reader = &reader;
    memcpy(tape->unprinted_bytes, tape->engine->order.journal.output_bytes,
           sizeof tape->unprinted_bytes);
    advance(tape); /* to the start */
    advance(tape);
}

static bool is_call(const jb_journal_entry *entry)
{
    return entry->kind == JB_JOURNAL_CALL || entry->kind == JB_JOURNAL_PART;
}

static void expected_otherwise(jb_tape *tape, const char *deed, jb_bytes name)
{
    const jb_journal_entry *entry = &tape->entry;
    const char *wanted = is_call(entry)                         ? "a call of "
                         : entry->kind == JB_JOURNAL_CHECKPOINT ? "a checkpoint"
                         : entry->kind == JB_JOURNAL_END        ? "the end"
                                                                : "a failed growth of memory";
    diverge(tape, "it records %s%.*s at fuel %" PRIu64 ", but the module %s%.*s at fuel %" PRIu64,
            wanted, (int)entry->name.len, is_call(entry) ? (const char *)entry->name.data : "",
            entry->fuel, deed, (int)name.len, (const char *)name.data, tape->engine->report->fuel);
}

/* False unless the journal has a checkpoint for this moment. */
static bool pass_checkpoint(jb_tape *tape)
{
    const jb_journal_entry *entry = &tape->entry;
    if (entry->kind != JB_JOURNAL_CHECKPOINT || entry->number != tape->moments)
        return false;
    if (entry->fuel != tape->engine->report->fuel)
        expected_otherwise(tape, "gets there", jb_str(""));
    jb_id state = jb_memories_hash(tape->engine);
    if (!jb_id_equal(state, entry->id))
        diverge(tape, "it records the state %s, but the module's is %s",
                jb_id_format(entry->id).text, jb_id_format(state).text);
    tape->work_last_kept = entry->fuel;
    advance(tape);
    return true;
}

/* Prints the first `len` bytes that a call of fd_write names, as far as the Supervisor saw them. */
static void print(jb_tape *tape, jb_guest *guest, const uint64_t *a, uint64_t stream, uint64_t len)
{
    int fd = tape->engine->order.journal.merged ? STDOUT_FILENO : (int)stream;
    uint64_t *unprinted = &tape->unprinted_bytes[fd - STDOUT_FILENO];
    len = jb_min(len, *unprinted);
    for (uint64_t i = 0; len && i < a[2] && !guest->faulted; i++) {
        uint64_t vector = jb_guest_load(guest, a[1] + 8 * i, 8);
        jb_bytes part = jb_guest_view(guest, (uint32_t)vector, jb_min(vector >> 32, len));
        len -= part.len;
        *unprinted -= part.len;
        for (size_t done = 0; done < part.len;) {
            ssize_t sent = write(fd, part.data + done, part.len - done);
            if (sent < 0)
                conclude(tape, JB_WASM_UNDECIDED);
            done += (size_t)sent;
        }
    }
}

uint16_t jb_replay_call(jb_tape *tape, jb_host *host, const jb_journal_entry *made)
{
    const uint64_t *arguments = made->arguments;
    const jb_journal_entry *entry = &tape->entry;
    bool prints = jb_bytes_are(made->name, "fd_write");
    host->guest.faulted = false;
    pass_checkpoint(tape);
    for (;; advance(tape)) {
        if (is_cut_here(tape)) {
            /* It may have been killed within this call, with some of it printed. */
            if (prints)
                print(tape, &host->guest, arguments, tape->unprinted_bytes[0] ? 1 : 2, UINT64_MAX);
            conclude(tape, JB_WASM_MATCHED);
        }
        if (!is_call(entry) || entry->fuel != made->fuel ||
            !jb_bytes_equal(entry->name, made->name))
            expected_otherwise(tape, "calls ", made->name);
        if (entry->argument_count != made->argument_count ||
            memcmp(entry->arguments, arguments, sizeof entry->arguments) != 0)
            diverge(tape, "the module calls %s with other arguments",
                    (const char *)made->name.data);
        if (prints && entry->stream)
            print(tape, &host->guest, arguments, entry->stream, entry->printed_bytes);
        uint64_t address = 0;
        jb_bytes writes = entry->writes;
        for (jb_bytes bytes; jb_journal_take_write(&writes, &address, &bytes);)
            jb_guest_write(&host->guest, address, bytes.data, bytes.len);
        if (host->guest.faulted)
            diverge(tape, "it reaches outside the module's memory");
        if (entry->kind == JB_JOURNAL_CALL)
            break;
    }
    uint16_t result = (uint16_t)entry->result;
    advance(tape);
    return result;
}

void jb_replay_pause(jb_tape *tape)
{
    pass_checkpoint(tape);
    stop_if_cut(tape);
    if (jb_tape_checkpoint_is_due(tape))
        expected_otherwise(tape, "still runs", jb_str(""));
}

void jb_replay_finish(jb_tape *tape)
{
    jb_wasm_report *report = tape->engine->report;
    bool same = pass_checkpoint(tape) && tape->entry.kind == JB_JOURNAL_END &&
                tape->entry.fuel == report->fuel;
    if (!same && !is_cut_here(tape))
        expected_otherwise(tape, "ends", jb_str(""));
    report->replay.verdict = JB_WASM_MATCHED;
}

bool jb_replay_no_growth(jb_tape *tape)
{
    if (tape->entry.kind != JB_JOURNAL_NO_GROWTH || tape->entry.number != tape->growths)
        return false;
    advance(tape);
    return true;
}
