#include "core/journal.h"

#include <endian.h>

#include "base/endian.h"
#include "base/text.h"
#include "codec/cbor.h"

enum { HASH = JB_JOURNAL_HASH_BYTES, LENGTH = JB_JOURNAL_LENGTH_BYTES };

static const char *const kind_names[] = {
    [JB_JOURNAL_START] = "start",
    [JB_JOURNAL_CALL] = "call",
    [JB_JOURNAL_PART] = "part",
    [JB_JOURNAL_NO_GROWTH] = "no_growth",
    [JB_JOURNAL_CHECKPOINT] = "checkpoint",
    [JB_JOURNAL_END] = "end",
};

typedef enum { NUMBER, KIND, NAME, ID, PROFILE, ARGUMENTS } value_type;

enum { ALL = 0xff, CALLS = 1 << JB_JOURNAL_CALL | 1 << JB_JOURNAL_PART };

#define AT(member) offsetof(jb_journal_entry, member)

/* In the order of deterministic CBOR. */
static const struct field {
    const char *key;
    unsigned kinds;
    value_type type;
    size_t at; /* of a number */
} fields[] = {
    { "fuel", ALL, NUMBER, AT(fuel) },
    { "kind", ALL, KIND, 0 },
    { "name", CALLS, NAME, 0 },
    { "state", 1 << JB_JOURNAL_CHECKPOINT, ID, 0 },
    { "number", 1 << JB_JOURNAL_CHECKPOINT | 1 << JB_JOURNAL_NO_GROWTH, NUMBER, AT(number) },
    { "result", CALLS, NUMBER, AT(result) },
    { "stream", CALLS, NUMBER, AT(stream) },
    { "profile", 1 << JB_JOURNAL_START, PROFILE, 0 },
    { "unit_id", 1 << JB_JOURNAL_START, ID, 0 },
    { "arguments", CALLS, ARGUMENTS, 0 },
    { "stderr_bytes", 1 << JB_JOURNAL_END, NUMBER, AT(output_bytes[1]) },
    { "stdout_bytes", 1 << JB_JOURNAL_END, NUMBER, AT(output_bytes[0]) },
    { "printed_bytes", CALLS, NUMBER, AT(printed_bytes) },
};

static bool has(const jb_journal_entry *entry, const struct field *field)
{
    return field->kinds >> entry->kind & 1;
}

static uint64_t count_fields(const jb_journal_entry *entry)
{
    uint64_t count = 0;
    for (size_t i = 0; i < JB_COUNT(fields); i++)
        count += has(entry, &fields[i]);
    return count;
}

static void put_length(uint8_t *out, size_t len)
{
    memcpy(out, &(uint64_t){ htole64(len) }, LENGTH);
}

static uint8_t *put_string(uint8_t *out, jb_cbor_type type, jb_bytes bytes)
{
    out = jb_cbor_put_head(out, type, bytes.len);
    if (bytes.len)
        memcpy(out, bytes.data, bytes.len);
    return out + bytes.len;
}

static uint8_t *put_value(uint8_t *out, const jb_journal_entry *entry, const struct field *field)
{
    switch (field->type) {
    case NUMBER:
        return jb_cbor_put_head(out, JB_CBOR_UINT,
                                *(const uint64_t *)(const void *)((const char *)entry + field->at));
    case KIND:
        return put_string(out, JB_CBOR_TEXT, jb_str(kind_names[entry->kind]));
    case NAME:
        return put_string(out, JB_CBOR_TEXT, entry->name);
    case ID:
        return put_string(out, JB_CBOR_TEXT, jb_str(jb_id_format(entry->id).text));
    case PROFILE:
        return put_string(out, JB_CBOR_TEXT, jb_str(JB_JOURNAL_PROFILE));
    case ARGUMENTS:
        out = jb_cbor_put_head(out, JB_CBOR_ARRAY, entry->argument_count);
        for (size_t i = 0; i < entry->argument_count; i++)
            out = jb_cbor_put_head(out, JB_CBOR_UINT, entry->arguments[i]);
    }
    return out;
}

jb_id jb_journal_begin(uint8_t out[JB_JOURNAL_TAG_BYTES])
{
    put_length(out, JB_JOURNAL_TAG_BYTES - LENGTH);
    memcpy(out + LENGTH, JB_JOURNAL_PROFILE, JB_JOURNAL_TAG_BYTES - LENGTH);
    return jb_id_of(jb_bytes_of(out, JB_JOURNAL_TAG_BYTES));
}

size_t jb_journal_encode_write(uint64_t address, jb_bytes bytes, uint8_t *out)
{
    uint8_t *at = jb_cbor_put_head(jb_cbor_put_head(out, JB_CBOR_ARRAY, 2), JB_CBOR_UINT, address);
    return (size_t)(put_string(at, JB_CBOR_BYTES, bytes) - out);
}

size_t jb_journal_encode(const jb_journal_entry *entry, uint8_t *out)
{
    put_length(out, entry->writes.len);
    uint8_t *map = out + LENGTH + entry->writes.len + LENGTH;
    uint8_t *at = jb_cbor_put_head(map, JB_CBOR_MAP, count_fields(entry));
    for (size_t i = 0; i < JB_COUNT(fields); i++)
        if (has(entry, &fields[i]))
            at = put_value(put_string(at, JB_CBOR_TEXT, jb_str(fields[i].key)), entry, &fields[i]);
    put_length(map - LENGTH, (size_t)(at - map));
    return (size_t)(at - out) + HASH;
}

/* Entries are read head by head, since jb_cbor_decode would allocate for each. */
static jb_status take_head(jb_reader *r, jb_cbor_type type, uint64_t *value, jb_error *err)
{
    jb_cbor head = { 0 };
    JB_TRY(jb_cbor_read_head(r, &head, err));
    *value = head.value;
    return head.type == type ? JB_OK : jb_fail(err, JB_E_MALFORMED, "it has the wrong type");
}

static jb_status take_string(jb_reader *r, jb_cbor_type type, jb_bytes *out, jb_error *err)
{
    uint64_t len = 0;
    JB_TRY(take_head(r, type, &len, err));
    return jb_read(r, len, out, err);
}

static jb_status take_prefixed(jb_reader *r, jb_bytes *out, jb_error *err)
{
    JB_TRY(jb_read(r, LENGTH, out, err));
    return jb_read(r, jb_little_endian(*out), out, err);
}

static jb_status require(bool holds, const char *otherwise, jb_error *err)
{
    return holds ? JB_OK : jb_fail(err, JB_E_MALFORMED, "%s", otherwise);
}

static jb_status take_arguments(jb_reader *r, jb_journal_entry *entry, jb_error *err)
{
    JB_TRY(take_head(r, JB_CBOR_ARRAY, &entry->argument_count, err));
    JB_TRY(require(entry->argument_count <= JB_JOURNAL_MAX_ARGUMENTS, "there are too many", err));
    for (size_t i = 0; i < entry->argument_count; i++)
        JB_TRY(take_head(r, JB_CBOR_UINT, &entry->arguments[i], err));
    return JB_OK;
}

static jb_status take_field(jb_reader *r, jb_journal_entry *entry, const struct field *field,
                            jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(require(r->rest.len, "it is missing", err));
    JB_TRY(take_string(r, JB_CBOR_TEXT, &text, err));
    JB_TRY(require(jb_bytes_are(text, field->key), "another member is in its place", err));
    if (field->type == NUMBER)
        return take_head(r, JB_CBOR_UINT, (uint64_t *)(void *)((char *)entry + field->at), err);
    if (field->type == ARGUMENTS)
        return take_arguments(r, entry, err);
    JB_TRY(take_string(r, JB_CBOR_TEXT, &text, err));
    if (field->type == ID)
        return require(jb_id_parse(text, &entry->id), "it is no id", err);
    if (field->type == PROFILE)
        return require(jb_bytes_are(text, JB_JOURNAL_PROFILE), "it is unknown", err);
    if (field->type == NAME) {
        entry->name = text;
        return require(text.len <= JB_JOURNAL_MAX_NAME_BYTES && jb_utf8_valid(text),
                       "it is too long, or not UTF-8", err);
    }
    int kind = jb_name_index(kind_names, JB_COUNT(kind_names), text);
    entry->kind = kind < 0 ? JB_JOURNAL_START : (jb_journal_kind)kind;
    return require(kind >= 0, "it is unknown", err);
}

bool jb_journal_take_write(jb_bytes *writes, uint64_t *address, jb_bytes *bytes)
{
    jb_error unused;
    jb_reader r = { *writes };
    uint64_t count = 0;
    if (!writes->len || take_head(&r, JB_CBOR_ARRAY, &count, &unused) != JB_OK || count != 2 ||
        take_head(&r, JB_CBOR_UINT, address, &unused) != JB_OK ||
        take_string(&r, JB_CBOR_BYTES, bytes, &unused) != JB_OK)
        return false;
    *writes = r.rest;
    return true;
}

static jb_status check_call(const jb_journal_entry *entry, jb_error *err)
{
    JB_TRY(require(entry->result <= UINT16_MAX && entry->stream <= 2 &&
                       (entry->stream || !entry->printed_bytes),
                   "a member is out of range", err));
    jb_bytes writes = entry->writes;
    uint64_t address = 0;
    for (jb_bytes bytes; jb_journal_take_write(&writes, &address, &bytes);)
        continue;
    return require(!writes.len, "a write is not an address and bytes", err);
}

jb_status jb_journal_decode(jb_reader *r, jb_journal_entry *out, jb_error *err)
{
    jb_journal_entry entry = { 0 };
    jb_reader map = { 0 };
    jb_bytes hash = { 0 };
    uint64_t count = 0;
    JB_TRY(take_prefixed(r, &entry.writes, err));
    JB_TRY(take_prefixed(r, &map.rest, err));
    JB_TRY(jb_read(r, HASH, &hash, err));
    JB_TRY(take_head(&map, JB_CBOR_MAP, &count, err));
    for (size_t i = 0; i < JB_COUNT(fields); i++)
        if (has(&entry, &fields[i]))
            JB_TRY_IN(take_field(&map, &entry, &fields[i], err), err, "%s", fields[i].key);
    JB_TRY(require(count == count_fields(&entry) && !map.rest.len,
                   "it has an unknown member or spare bytes", err));
    JB_TRY(CALLS >> entry.kind & 1 ? check_call(&entry, err)
                                   : require(!entry.writes.len, "only a call has writes", err));
    *out = entry;
    return JB_OK;
}

/* The entry is hashed by itself, since BLAKE3 is at its full width only from an input's start. */
jb_id jb_journal_hash(jb_id before, const uint8_t *entry, size_t len)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str(JB_JOURNAL_PROFILE));
    jb_hash_id(&hasher, before);
    jb_hash_id(&hasher, jb_id_of(jb_bytes_of(entry, len - HASH)));
    return jb_id_finish(&hasher);
}

jb_id jb_journal_link(jb_id before, uint8_t *entry, size_t len)
{
    jb_id hash = jb_journal_hash(before, entry, len);
    memcpy(entry + len - HASH, hash.bytes, HASH);
    return hash;
}
