/* The chains that attestations rest on or end in: the audit log, journals and builds. */
#include "conformance/vector.h"
#include "core/journal.h"
#include "core/provenance.h"

jb_status jb_vector_audit(jb_vector *v, jb_error *err)
{
    jb_id head = { 0 };
    jb_json *heads = jb_json_array(v->arena);
    jb_json_append(heads, jb_id_json(v->arena, head));
    JB_JSON_EACH(text, jb_vector_get(v, v->json, "attestation_ids", JB_JSON_ARRAY)) {
        jb_id id;
        JB_TRY(jb_id_read(text, &id, err));
        head = jb_chain_extend(head, id);
        jb_json_append(heads, jb_id_json(v->arena, head));
    }
    return jb_vector_is_json(v, v->json, "heads", heads, err);
}

static long take_bytes(void *context, uint8_t *out, size_t most)
{
    jb_reader *r = context;
    jb_bytes part = { 0 };
    jb_error err;
    if (jb_read(r, most < r->rest.len ? most : r->rest.len, &part, &err) != JB_OK)
        return -1;
    memcpy(out, part.data, part.len);
    return (long)part.len;
}

/* `count` gets the number of sound entries. */
static jb_status read_journal(jb_vector *v, uint64_t *count, jb_id *root, jb_error *err)
{
    jb_reader bytes = { jb_vector_hex(v, v->json, "hex") };
    jb_journal_reader *reader = jb_arena_array(v->arena, 1, sizeof *reader);
    jb_journal_entry entry = { 0 };
    JB_TRY(jb_arena_check(v->arena, err));
    reader->read = take_bytes;
    reader->context = &bytes;
    while (entry.kind != JB_JOURNAL_END) {
        JB_TRY(jb_journal_next(reader, &entry, err));
        *count = reader->count;
    }
    *root = reader->hash;
    return JB_OK;
}

jb_status jb_vector_journal(jb_vector *v, jb_error *err)
{
    uint64_t count = 0;
    uint64_t listed = 0;
    jb_id root;
    JB_TRY(read_journal(v, &count, &root, err));
    JB_JSON_EACH(entry, jb_vector_get(v, v->json, "entries", JB_JSON_ARRAY))
        listed++;
    if (listed != count)
        return jb_fail(err, JB_E_DENIED, "it lists %llu entries, and this build reads %llu",
                       (unsigned long long)listed, (unsigned long long)count);
    return jb_vector_is_id(v, v->json, "journal_root", root, err);
}

jb_status jb_vector_journal_refused(jb_vector *v, jb_error *err)
{
    uint64_t count = 0;
    jb_id root;
    JB_TRY(jb_vector_is_refused(v, read_journal(v, &count, &root, err), err));
    return jb_vector_is_number(v, v->json, "entry", count + 1, err);
}

static jb_status open_build(jb_vector *v, const jb_json *from, const char *key, jb_build *out,
                            jb_error *err)
{
    const jb_json *document = jb_vector_get(v, from, key, JB_JSON_OBJECT);
    jb_expect expect;
    JB_TRY(jb_vector_expect(v, &expect, err));
    return jb_provenance_is_envelope(document)
               ? jb_provenance_open(v->arena, document, &expect, out, err)
               : jb_build_open(v->arena, document, &expect, out, err);
}

/* It follows the one before it in the ledger, and seals to the same bytes. */
jb_status jb_vector_build(jb_vector *v, jb_error *err)
{
    jb_build prev = { 0 };
    jb_build build;
    const jb_signer *signer = NULL;
    JB_JSON_EACH(earlier, jb_vector_get(v, v->file, "ledger", JB_JSON_ARRAY))
        if (earlier->next == v->json)
            JB_TRY_IN(open_build(v, earlier, "receipt", &prev, err), err, "the one before");
    JB_TRY(open_build(v, v->json, "receipt", &build, err));
    JB_TRY(jb_build_follows(&build, &prev.link, err));
    JB_TRY(jb_vector_is_id(v, v->json, "receipt_id", build.link.receipt_id, err));
    JB_TRY(jb_vector_signer(v, &signer, err));
    JB_TRY(jb_build_seal(v->arena, &build, signer, err));
    JB_TRY(jb_vector_is_json(v, v->json, "receipt", build.receipt, err));
    if (!jb_json_get(v->json, "provenance"))
        return JB_OK;
    jb_json *provenance = NULL;
    JB_TRY(jb_provenance_seal(v->arena, &build, signer, &provenance, err));
    JB_TRY(jb_vector_is_json(v, v->json, "provenance", provenance, err));
    return open_build(v, v->json, "provenance", &build, err);
}

jb_status jb_vector_build_refused(jb_vector *v, jb_error *err)
{
    jb_build build;
    return jb_vector_is_refused(v, open_build(v, v->json, "document", &build, err), err);
}
