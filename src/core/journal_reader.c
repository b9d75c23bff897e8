/* Reads a journal from a stream, an entry at a time. */
#include <inttypes.h>

#include "base/endian.h"
#include "base/number.h"
#include "core/journal.h"

enum { HASH = JB_JOURNAL_HASH_BYTES, LENGTH = JB_JOURNAL_LENGTH_BYTES };

/* Holds `wanted` bytes from `at` on, unless the journal ends first. */
static jb_status fill(jb_journal_reader *reader, size_t wanted, size_t *have, jb_error *err)
{
    if (wanted > sizeof reader->held - reader->at) {
        reader->len -= reader->at;
        memmove(reader->held, reader->held + reader->at, reader->len);
        reader->at = 0;
    }
    for (long got = 1; got && reader->len - reader->at < wanted; reader->len += (size_t)got) {
        got = reader->read(reader->context, reader->held + reader->len,
                           sizeof reader->held - reader->len);
        if (got < 0)
            return jb_fail_errno(err, "it cannot be read");
    }
    *have = reader->len - reader->at;
    return JB_OK;
}

static jb_status take_tag(jb_journal_reader *reader, jb_error *err)
{
    uint8_t tag[JB_JOURNAL_TAG_BYTES];
    size_t have = 0;
    reader->hash = jb_journal_begin(tag);
    JB_TRY(fill(reader, sizeof tag, &have, err));
    if (have < sizeof tag || memcmp(reader->held, tag, sizeof tag) != 0)
        return jb_fail(err, JB_E_MALFORMED, "it does not begin as a " JB_JOURNAL_PROFILE " does");
    reader->offset = reader->at = sizeof tag;
    return JB_OK;
}

/* Holds the whole of the next entry, and a byte more if there is one. */
static jb_status hold_entry(jb_journal_reader *reader, size_t *len, size_t *have, jb_error *err)
{
    *len = 0;
    for (int part = 0; part < 2; part++) {
        JB_TRY(fill(reader, *len + LENGTH, have, err));
        if (!*have)
            return jb_fail(err, JB_E_MALFORMED, "it is missing: the journal was cut");
        uint64_t more =
            *have < *len + LENGTH
                ? 0
                : jb_little_endian(jb_bytes_of(reader->held + reader->at + *len, LENGTH));
        *len += LENGTH + jb_min(more, JB_JOURNAL_MAX_ENTRY_BYTES);
        if (*len + HASH > JB_JOURNAL_MAX_ENTRY_BYTES)
            return jb_fail(err, JB_E_MALFORMED,
                           "it is longer than an entry can be: it was changed");
    }
    *len += HASH;
    if (reader->offset + *len > JB_JOURNAL_MAX_GIB * JB_GIB)
        return jb_fail(err, JB_E_MALFORMED, "a journal has at most %d GiB", JB_JOURNAL_MAX_GIB);
    JB_TRY(fill(reader, *len + 1, have, err));
    if (*have < *len)
        return jb_fail(err, JB_E_MALFORMED, "the journal ends within it: it was cut or changed");
    return JB_OK;
}

static jb_status take_entry(jb_journal_reader *reader, jb_journal_entry *out, jb_error *err)
{
    size_t len = 0;
    size_t have = 0;
    JB_TRY(hold_entry(reader, &len, &have, err));
    const uint8_t *entry = reader->held + reader->at;
    jb_id hash = jb_journal_hash(reader->hash, entry, len);
    if (memcmp(hash.bytes, entry + len - HASH, HASH) != 0)
        return jb_fail(err, JB_E_MALFORMED, "its hash is wrong: it was changed");
    JB_TRY(jb_journal_decode(&(jb_reader){ { entry, len } }, out, err));
    if ((out->kind == JB_JOURNAL_START) != (reader->count == 0))
        return jb_fail(err, JB_E_MALFORMED, "the first entry, and no other, must be the start");
    if (out->kind == JB_JOURNAL_END && have > len)
        return jb_fail(err, JB_E_MALFORMED, "it is the end, but more follows");
    reader->hash = hash;
    reader->at += len;
    reader->offset += len;
    reader->count++;
    return JB_OK;
}

jb_status jb_journal_next(jb_journal_reader *reader, jb_journal_entry *out, jb_error *err)
{
    if (!reader->offset)
        JB_TRY(take_tag(reader, err));
    JB_TRY_IN(take_entry(reader, out, err), err, "entry %" PRIu64 ", at byte %" PRIu64,
              reader->count + 1, reader->offset);
    return JB_OK;
}
