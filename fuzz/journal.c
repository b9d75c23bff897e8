/* A journal's reader ends whatever it is fed, and an entry that it takes encodes to the same bytes.
 */
#include "core/journal.h"

#include "fuzz.h"

enum { HASH = JB_JOURNAL_HASH_BYTES, TAG = JB_JOURNAL_TAG_BYTES };

typedef struct {
    jb_bytes rest;
    size_t step;
} source;

static long trickle(void *context, uint8_t *out, size_t most)
{
    source *from = context;
    size_t len = jb_min(jb_min(most, from->step), from->rest.len);
    memcpy(out, from->rest.data, len);
    from->rest = jb_bytes_of(from->rest.data + len, from->rest.len - len);
    return (long)len;
}

static void check_encoding(jb_arena *arena, const jb_journal_entry *entry, jb_bytes wire)
{
    uint8_t *again = jb_arena_raw(arena, wire.len);
    uint8_t *at = again + JB_JOURNAL_LENGTH_BYTES;
    jb_bytes writes = entry->writes;
    uint64_t address = 0;
    for (jb_bytes bytes; jb_journal_take_write(&writes, &address, &bytes);)
        at += jb_journal_encode_write(address, bytes, at);
    REQUIRE(jb_journal_encode(entry, again) == wire.len);
    REQUIRE(memcmp(again, wire.data, wire.len - HASH) == 0);
    REQUIRE(wire.len - entry->writes.len <= JB_JOURNAL_MAX_FIELDS_BYTES);
}

static void read_whole(jb_bytes journal, size_t step)
{
    static jb_journal_reader reader;
    source from = { journal, step };
    memset(&reader, 0, offsetof(jb_journal_reader, held));
    reader.read = trickle;
    reader.context = &from;
    jb_error err;
    for (jb_journal_entry entry; jb_journal_next(&reader, &entry, &err) == JB_OK;) {
        REQUIRE(reader.offset <= journal.len);
        REQUIRE(memcmp(reader.hash.bytes, journal.data + reader.offset - HASH, HASH) == 0);
        if (entry.kind == JB_JOURNAL_END) {
            REQUIRE(reader.offset == journal.len);
            return;
        }
    }
}

/* The hashes are made good as the recorder makes them, since no fuzzer could guess one. */
static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    if (input.len < TAG)
        return;
    uint8_t *linked = memcpy(jb_arena_raw(arena, input.len), input.data, input.len);
    jb_id hash = jb_journal_begin(linked);
    jb_reader r = { { linked + TAG, input.len - TAG } };
    jb_error err;
    jb_journal_entry entry;
    for (size_t at = TAG; jb_journal_decode(&r, &entry, &err) == JB_OK;) {
        size_t len = input.len - r.rest.len - at;
        check_encoding(arena, &entry, jb_bytes_of(linked + at, len));
        hash = jb_journal_link(hash, linked + at, len);
        at += len;
    }
    read_whole(input, SIZE_MAX);
    read_whole(jb_bytes_of(linked, input.len), 1 + input.len % 61);
}
