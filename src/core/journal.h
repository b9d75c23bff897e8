/* The replay journal (§8): its entries, their chain, and a reader. docs/replay.md has the bytes. */
#pragma once

#include "core/id.h"

#define JB_JOURNAL_PROFILE "joulebox.journal/1"

enum {
    JB_JOURNAL_MAX_GIB = 16,
    JB_JOURNAL_HASH_BYTES = BLAKE3_OUT_LEN,
    JB_JOURNAL_LENGTH_BYTES = 8,
    JB_JOURNAL_TAG_BYTES = JB_JOURNAL_LENGTH_BYTES + sizeof JB_JOURNAL_PROFILE - 1,
    JB_JOURNAL_MAX_ENTRY_BYTES = 1 << 18,
    JB_JOURNAL_MAX_FIELDS_BYTES = 1 << 9, /* of all of an entry but its writes */
    JB_JOURNAL_MAX_WRITE_HEAD_BYTES = 15,
    JB_JOURNAL_MAX_NAME_BYTES = 64,
    JB_JOURNAL_MAX_ARGUMENTS = 16,
};

typedef enum {
    JB_JOURNAL_START,
    JB_JOURNAL_CALL,
    JB_JOURNAL_PART, /* of a call whose writes go on in the next entry */
    JB_JOURNAL_NO_GROWTH,
    JB_JOURNAL_CHECKPOINT,
    JB_JOURNAL_END,
} jb_journal_kind;

/* Each kind has some of these. The bytes are borrowed. */
typedef struct {
    jb_journal_kind kind;
    uint64_t fuel;
    jb_id id;        /* the unit's at the start, and the state's at a checkpoint */
    uint64_t number; /* of the checkpoint's moment, or of the growth that failed */
    uint64_t result, stream, printed_bytes;
    jb_bytes name, writes;
    uint64_t argument_count, arguments[JB_JOURNAL_MAX_ARGUMENTS]; /* zero beyond the count */
    uint64_t output_bytes[2];
} jb_journal_entry;

/* Writes how a journal begins, and returns what stands for the hash before its first entry. */
jb_id jb_journal_begin(uint8_t out[JB_JOURNAL_TAG_BYTES]);

/* An entry's writes come first, JB_JOURNAL_LENGTH_BYTES into it, so that they can be put in their
 * place while the call's result is not yet known. Returns this one's length. */
size_t jb_journal_encode_write(uint64_t address, jb_bytes bytes, uint8_t *out);

/* Completes the entry at `out` around the `writes.len` bytes of writes that are there. Returns its
 * length, with room for the hash. */
size_t jb_journal_encode(const jb_journal_entry *entry, uint8_t *out);

/* Takes one entry and the place of its hash, which it does not check. */
JB_MUST_USE jb_status jb_journal_decode(jb_reader *r, jb_journal_entry *out, jb_error *err);

/* Takes the next of a decoded entry's writes. False after the last. */
bool jb_journal_take_write(jb_bytes *writes, uint64_t *address, jb_bytes *bytes);

/* The hash that must end the `len` bytes at `entry`. The second also puts it there. */
jb_id jb_journal_hash(jb_id before, const uint8_t *entry, size_t len);
jb_id jb_journal_link(jb_id before, uint8_t *entry, size_t len);

/* Reads a journal of any length, and checks each entry's hash, form and place. Zero all but the
 * first two members. */
typedef struct {
    long (*read)(void *context, uint8_t *out, size_t most); /* as read(2) */
    void *context;
    uint64_t count;  /* of the entries taken, so also the number of the last */
    uint64_t offset; /* of the next */
    jb_id hash;      /* of the last; after the end, that is the root */
    size_t at, len;
    uint8_t held[2 * JB_JOURNAL_MAX_ENTRY_BYTES];
} jb_journal_reader;

/* The entry lasts until the next call. After a failure, entry `count` + 1 is the one at fault, and
 * the error names it. Do not read past JB_JOURNAL_END. */
JB_MUST_USE jb_status jb_journal_next(jb_journal_reader *reader, jb_journal_entry *out,
                                      jb_error *err);
