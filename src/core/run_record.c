#include "core/run_record.h"

#include <inttypes.h>

#include "base/text.h"
#include "codec/json_shape.h"
#include "core/bundle.h"
#include "core/signed.h"
#include "core/verify.h"

#define LINE_MAX_BYTES (JB_BUNDLE_MAX_BYTES + JB_MIB)
#define LINE_ARENA_BYTES (16 * LINE_MAX_BYTES)
#define LISTED_ARGV_BYTES (4 * JB_KIB)

// clang-format off
enum { PROFILE, KIND, UNIT_ID, PREV, AT, UNIT, BUNDLE, ATTESTATION, ENERGY, SNAPSHOT, IDLE, MEMBERS };
static const char *const names[MEMBERS] = {
    "profile", "kind", "unit_id", "prev", "at_us",
    "unit", "bundle", "attestation_id", "estimated_uj", "snapshot", "idle_uj",
};
// clang-format on

static const char *const kind_names[JB_SEGMENT_KINDS] = { "Started", "Executed", "Interrupted",
                                                          "Suspended", "Resumed" };

static const unsigned own_members[JB_SEGMENT_KINDS] = {
    [JB_STARTED] = 1U << UNIT,
    [JB_EXECUTED] = 1U << BUNDLE | 1U << ATTESTATION | 1U << ENERGY,
    [JB_SUSPENDED] = 1U << SNAPSHOT,
    [JB_RESUMED] = 1U << SNAPSHOT | 1U << IDLE,
};

typedef struct {
    jb_arena *lasting, *arena; /* the second is for this line */
    const jb_run_expect *expect;
    const jb_json *found[MEMBERS];
    jb_run_record record;
    uint64_t at_us;
} reading;

jb_id jb_run_genesis(jb_id unit_id, jb_id grants_id)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str(JB_RUN_RECORD_PROFILE));
    jb_hash_prefixed(&hasher, jb_str(jb_id_format(unit_id).text));
    jb_hash_prefixed(&hasher, jb_str(jb_id_format(grants_id).text));
    return jb_id_finish(&hasher);
}

uint64_t jb_run_record_parked_uj(const jb_run_record *record, uint64_t now_us)
{
    uint64_t parked_us = jb_left(now_us, record->suspended_at_us);
    return record->suspended ? jb_snapshot_idle_uj(&record->snapshot, parked_us) : 0;
}

static jb_status keep(jb_arena *arena, const jb_json *value, jb_json **out, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(jb_jcs(arena, value, &text, err));
    return jb_json_parse(arena, text, out, err);
}

static jb_status add_start(reading *r, jb_error *err)
{
    jb_run_record *record = &r->record;
    jb_json *unit = NULL;
    JB_TRY(keep(r->lasting, r->found[UNIT], &unit, err));
    JB_TRY(jb_run_unit_read(r->lasting, unit, &record->unit, &record->grants_id, err));
    JB_TRY(jb_id_of_json(r->arena, unit, &record->unit_id, err));
    record->head = jb_run_genesis(record->unit_id, record->grants_id);
    record->started_at_us = r->at_us;
    return JB_OK;
}

static jb_status check_link(const reading *r, jb_error *err)
{
    jb_id unit_id;
    jb_id prev;
    JB_TRY(jb_id_read(r->found[UNIT_ID], &unit_id, err));
    JB_TRY(jb_id_read(r->found[PREV], &prev, err));
    if (!jb_id_equal(unit_id, r->record.unit_id) ||
        (r->expect->unit_id && !jb_id_equal(unit_id, *r->expect->unit_id)))
        return jb_fail(err, JB_E_DENIED, "it was spliced in from another run, %s (§13)",
                       jb_id_format(unit_id).text);
    if (!jb_id_equal(prev, r->record.head))
        return jb_fail(err, JB_E_DENIED, "the chain is broken: it does not follow %s (§13)",
                       r->record.segments ? "the segment before it" : "the genesis head");
    return JB_OK;
}

/* The head is the execution's challenge, so its evidence fits in no other place of any run. */
static jb_status open_bundle(jb_arena *arena, const jb_run_record *record, const jb_json *bundle,
                             const jb_run_expect *expect, const jb_claims **out, jb_error *err)
{
    const jb_verified *verified = NULL;
    jb_expect of_bundle = { .keys = expect->keys,
                            .key_count = expect->key_count,
                            .challenge = record->head.bytes,
                            .history = true };
    JB_TRY_IN(jb_verify_json(arena, bundle, &of_bundle, &verified, err), err, "bundle");
    *out = jb_verified_claims(verified);
    return jb_run_unit_covers(arena, &record->unit, bundle, &(*out)->unit.grants, err);
}

static jb_status add_execution(reading *r, jb_error *err)
{
    jb_id attestation_id;
    uint64_t energy_uj = 0;
    const jb_claims *claims = NULL;
    JB_TRY(jb_id_read(r->found[ATTESTATION], &attestation_id, err));
    JB_TRY(jb_json_read_uint(r->found[ENERGY], JB_INTEGER_MAX, &energy_uj, err));
    if (!r->expect->own) {
        JB_TRY(open_bundle(r->arena, &r->record, r->found[BUNDLE], r->expect, &claims, err));
        if (!jb_id_equal(attestation_id, claims->attestation_id) ||
            energy_uj != claims->total.estimated_uj)
            return jb_fail(err, JB_E_DENIED, "its attestation_id or energy is not its bundle's");
        const jb_outcome *outcome = &claims->attestation.outcome;
        r->record.tampered += outcome->kind == JB_TERMINATED && outcome->breach == JB_BREACH_TAMPER;
    }
    r->record.executions++;
    r->record.executed_uj += energy_uj;
    return JB_OK;
}

static jb_status add_suspension(reading *r, jb_error *err)
{
    jb_run_record *record = &r->record;
    const jb_snapshot *snapshot = &record->snapshot;
    JB_TRY(jb_snapshot_read(r->found[SNAPSHOT], &record->snapshot, err));
    if (snapshot->has_manifest != record->unit.has_manifest ||
        (snapshot->has_manifest && !jb_id_equal(snapshot->manifest, record->unit.manifest)))
        return jb_fail(err, JB_E_DENIED, "its manifest has drifted from the run's (§14)");
    record->suspended = true;
    record->suspended_at_us = r->at_us;
    record->suspensions++;
    return JB_OK;
}

static jb_status add_resumption(reading *r, jb_error *err)
{
    jb_snapshot offered;
    uint64_t idle_uj = 0;
    JB_TRY(jb_snapshot_read(r->found[SNAPSHOT], &offered, err));
    JB_TRY(jb_json_read_uint(r->found[IDLE], JB_INTEGER_MAX, &idle_uj, err));
    if (!jb_snapshot_equal(&offered, &r->record.snapshot))
        return jb_fail(err, JB_E_DENIED, "its snapshot is not the one that was suspended (§13)");
    if (idle_uj != jb_run_record_parked_uj(&r->record, r->at_us))
        return jb_fail(err, JB_E_DENIED, "its idle_uj is not what the parked time costs (§13)");
    r->record.suspended = false;
    r->record.idle_uj += idle_uj;
    return JB_OK;
}

static jb_status read_core(reading *r, const jb_json *core, jb_segment_kind *out, jb_error *err)
{
    static const char *const profile[] = { JB_RUN_RECORD_PROFILE };
    int kind = 0;
    const jb_json *named = jb_json_get(core, names[PROFILE]);
    if (named)
        JB_TRY(jb_json_read_name(named, profile, 1, &kind, err));
    JB_TRY(jb_json_members(core, names, MEMBERS, UNIT, r->found, err));
    JB_TRY(jb_json_read_name(r->found[KIND], kind_names, JB_SEGMENT_KINDS, &kind, err));
    JB_TRY(jb_json_read_uint(r->found[AT], JB_INTEGER_MAX, &r->at_us, err));
    for (unsigned i = UNIT; i < MEMBERS; i++)
        if (!r->found[i] != !(own_members[kind] & 1U << i))
            return jb_fail(err, JB_E_MALFORMED, "one that is %s %s %s", kind_names[kind],
                           r->found[i] ? "has no" : "needs", names[i]);
    if ((kind == JB_STARTED) != (r->record.segments == 0))
        return jb_fail(err, JB_E_DENIED, "the chain is broken: only its first segment is Started");
    *out = (jb_segment_kind)kind;
    return JB_OK;
}

/* An agent's commands can be megabytes long, and a listing has those of the whole run. */
static void put_argv(jb_arena *arena, jb_json *brief, const jb_json *argv)
{
    jb_json *words = jb_json_put(brief, "argv", jb_json_array(arena));
    uint64_t omitted = 0;
    size_t bytes = 0;
    JB_JSON_EACH(word, argv) {
        bytes += word->kind == JB_JSON_TEXT ? word->text.len + 1 : LISTED_ARGV_BYTES + 1;
        if (bytes <= LISTED_ARGV_BYTES)
            jb_json_append(words, jb_json_alias(arena, word));
        else
            omitted++;
    }
    if (omitted)
        jb_json_put(brief, "omitted_words", jb_json_uint(arena, omitted));
}

static jb_status list(const reading *r, jb_error *err)
{
    jb_arena *arena = r->arena;
    jb_json *brief = jb_json_object(arena);
    for (size_t i = KIND; i < MEMBERS; i++)
        if (r->found[i] && i != UNIT_ID && i != PREV && i != UNIT && i != BUNDLE)
            jb_json_put(brief, names[i], jb_json_alias(arena, r->found[i]));
    const jb_json *bundle = r->found[BUNDLE];
    const jb_json *argv =
        jb_json_get(jb_json_get(jb_json_get(bundle, "unit"), "entrypoint"), "argv");
    const jb_json *outcome =
        jb_json_get(jb_json_get(jb_json_get(bundle, "attestation"), "core"), "outcome");
    if (argv && argv->kind == JB_JSON_ARRAY && outcome) {
        put_argv(arena, brief, argv);
        jb_json_put(brief, "outcome", jb_json_alias(arena, outcome));
    }
    jb_json_put(brief, "head", jb_id_json(arena, r->record.head));
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(keep(r->lasting, brief, &brief, err));
    jb_json_append(r->expect->listing, brief);
    return JB_OK;
}

static jb_status open_line(const reading *r, jb_bytes line, jb_signed *out, jb_error *err)
{
    jb_json *object = NULL;
    if (line.len > LINE_MAX_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "it is over %d MiB", (int)(LINE_MAX_BYTES / JB_MIB));
    JB_TRY(jb_json_parse(r->arena, line, &object, err));
    if (!r->expect->own)
        return jb_signed_open(r->arena, object, r->expect->keys, r->expect->key_count, out, err);
    out->core = jb_json_get(object, "core");
    if (!out->core)
        return jb_fail(err, JB_E_MALFORMED, "it is no signed object");
    return jb_id_of_json(r->arena, out->core, &out->id, err);
}

static jb_status add_line(jb_arena *lasting, jb_run_record *record, jb_bytes line,
                          const jb_run_expect *expect, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(LINE_ARENA_BYTES);
    reading r = { .lasting = lasting, .arena = &arena, .expect = expect, .record = *record };
    jb_signed opened = { 0 };
    jb_segment_kind kind = JB_STARTED;
    JB_TRY(open_line(&r, line, &opened, err));
    JB_TRY(read_core(&r, opened.core, &kind, err));
    if (kind == JB_STARTED)
        JB_TRY(add_start(&r, err));
    JB_TRY(check_link(&r, err));
    if ((kind == JB_RESUMED) != record->suspended)
        return jb_fail(err, JB_E_DENIED, "a run that is %ssuspended cannot be %s (§13)",
                       record->suspended ? "" : "not ", kind_names[kind]);
    if (kind == JB_EXECUTED)
        JB_TRY(add_execution(&r, err));
    else if (kind == JB_SUSPENDED)
        JB_TRY(add_suspension(&r, err));
    else if (kind == JB_RESUMED)
        JB_TRY(add_resumption(&r, err));
    if (r.record.executed_uj + r.record.idle_uj > JB_INTEGER_MAX)
        return jb_fail(err, JB_E_DENIED, "the run's energy is more than JSON can carry");
    r.record.interruptions += kind == JB_INTERRUPTED;
    r.record.segments++;
    r.record.head = opened.id;
    if (expect->listing)
        JB_TRY(list(&r, err));
    *record = r.record;
    return JB_OK;
}

jb_status jb_run_record_read(jb_arena *arena, jb_bytes lines, const jb_run_expect *expect,
                             jb_run_record *out, jb_error *err)
{
    jb_run_record record = { 0 };
    bool reached = !expect->head;
    if (!lines.len || lines.data[lines.len - 1] != '\n')
        return jb_fail(err, JB_E_MALFORMED, "the record is empty, or ends within a line");
    for (jb_bytes line = { 0 }; lines.len && jb_text_split(&lines, '\n', &line);) {
        JB_TRY_IN(add_line(arena, &record, line, expect, err), err, "segment %" PRIu64,
                  record.segments + 1);
        reached = reached || jb_id_equal(record.head, *expect->head);
    }
    if (!reached)
        return jb_fail(err, JB_E_DENIED,
                       "the chain is broken: it never reaches %s, so its end was cut or changed",
                       jb_id_format(*expect->head).text);
    *out = record;
    return JB_OK;
}

jb_status jb_run_record_extend(jb_arena *arena, jb_run_record *record, const jb_segment *segment,
                               const jb_signer *signer, const jb_run_expect *expect, jb_bytes *line,
                               jb_error *err)
{
    jb_json *core = jb_json_object(arena);
    jb_id unit_id = record->unit_id;
    jb_id prev = record->head;
    jb_id id;
    if (segment->kind == JB_STARTED) {
        const jb_json *unit =
            jb_json_put(core, names[UNIT], jb_run_unit_json(arena, segment->unit));
        JB_TRY(jb_id_of_json(arena, unit, &unit_id, err));
        JB_TRY(jb_id_of_json(arena, jb_json_get(unit, "grants"), &id, err));
        prev = jb_run_genesis(unit_id, id);
    } else if (segment->kind == JB_EXECUTED) {
        const jb_claims *claims = NULL;
        JB_TRY(open_bundle(arena, record, segment->bundle, expect, &claims, err));
        jb_json_put(core, names[BUNDLE], jb_json_alias(arena, segment->bundle));
        jb_json_put(core, names[ATTESTATION], jb_id_json(arena, claims->attestation_id));
        jb_json_put(core, names[ENERGY], jb_json_uint(arena, claims->total.estimated_uj));
    } else if (segment->kind != JB_INTERRUPTED) {
        jb_json_put(core, names[SNAPSHOT], jb_snapshot_json(arena, &segment->snapshot));
    }
    if (segment->kind == JB_RESUMED)
        jb_json_put(core, names[IDLE],
                    jb_json_uint(arena, jb_run_record_parked_uj(record, segment->at_us)));
    jb_json_put(core, names[PROFILE], jb_json_text(arena, JB_RUN_RECORD_PROFILE));
    jb_json_put(core, names[KIND], jb_json_text(arena, kind_names[segment->kind]));
    jb_json_put(core, names[UNIT_ID], jb_id_json(arena, unit_id));
    jb_json_put(core, names[PREV], jb_id_json(arena, prev));
    jb_json_put(core, names[AT], jb_json_uint(arena, segment->at_us));
    jb_json *sealed = NULL;
    jb_buffer text = jb_buffer_in(arena);
    JB_TRY(jb_signed_seal(arena, core, signer, &sealed, &id, err));
    JB_TRY(jb_jcs_append(&text, sealed, err));
    jb_buffer_add_byte(&text, '\n');
    JB_TRY(jb_buffer_finish(&text, line, err));
    return add_line(arena, record, *line, expect, err);
}
