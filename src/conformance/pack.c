#include "conformance/pack.h"

#include <dirent.h>

#include "base/append.h"
#include "base/text.h"
#include "conformance/vector.h"
#include "host/file.h"

#define VECTOR_CAP_BYTES (256 * JB_MIB)

static const char *const titles[JB_CLASSES + 1] = {
    [1] = "canonical forms", [2] = "deny by default",  [3] = "energy receipts",
    [4] = "attestations",    [5] = "the lowest tier",  [6] = "durable runs",
    [7] = "manifests",       [8] = "programs by hash", [9] = "warm pools",
    [10] = "fleets",
};

/* A member of a file: a list of vectors, or one. */
typedef struct {
    unsigned class;
    const char *file, *member;
    jb_vector_check *check;
} vector_set;

static const vector_set sets[] = {
    { 1, "canonical.json", "jcs", jb_vector_jcs },
    { 1, "canonical.json", "jcs_refused", jb_vector_jcs_refused },
    { 1, "canonical.json", "cbor", jb_vector_cbor },
    { 1, "canonical.json", "cbor_refused", jb_vector_cbor_refused },
    { 1, "grants.json", "accepted", jb_vector_grants_form },
    { 1, "grants.json", "refused", jb_vector_grants_refused },
    { 2, "access.json", "storage", jb_vector_storage },
    { 2, "access.json", "network", jb_vector_network },
    { 2, "access.json", "kv", jb_vector_kv },
    { 2, "access.json", "browser", jb_vector_browser },
    { 3, "receipts.json", "valid", jb_vector_receipt },
    { 3, "receipts.json", "invalid", jb_vector_receipt_refused },
    { 4, "bundles.json", "valid", jb_vector_bundle },
    { 4, "bundles.json", "invalid", jb_vector_bundle_refused },
    { 4, "preimages.json", "report_data", jb_vector_report_data },
    { 4, "preimages.json", "profile_id", jb_vector_profile_id },
    { 4, "preimages.json", "audit", jb_vector_audit },
    { 4, "journals.json", "valid", jb_vector_journal },
    { 4, "journals.json", "invalid", jb_vector_journal_refused },
    { 4, "builds.json", "ledger", jb_vector_build },
    { 4, "builds.json", "invalid", jb_vector_build_refused },
    { 5, "tiers.json", "required", jb_vector_tier },
    { 6, "durable.json", "valid", jb_vector_record },
    { 6, "durable.json", "invalid", jb_vector_record_refused },
    { 6, "durable.json", "valid_snapshots", jb_vector_snapshot },
    { 6, "durable.json", "invalid_snapshots", jb_vector_snapshot_refused },
    { 7, "manifests.json", "accepted", jb_vector_manifest },
    { 7, "manifests.json", "refused", jb_vector_manifest_refused },
    { 8, "programs.json", "exec", jb_vector_exec },
    { 9, "pools.json", "histories", jb_vector_pool },
    { 9, "pools.json", "invalid", jb_vector_pool_refused },
    { 10, "preimages.json", "fleet", jb_vector_fleet_roots },
    { 10, "fleets.json", "valid", jb_vector_proof },
    { 10, "fleets.json", "invalid", jb_vector_proof_refused },
};

const char *jb_class_title(unsigned number)
{
    return titles[number];
}

/* With no `member`, whether any of the file is run. */
static bool is_run(const char *file, const jb_bytes *member)
{
    for (size_t i = 0; i < JB_COUNT(sets); i++)
        if (strcmp(sets[i].file, file) == 0 && (!member || jb_bytes_are(*member, sets[i].member)))
            return true;
    return false;
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

jb_status jb_pack_read(jb_arena *arena, const char *folder, jb_pack *out, jb_error *err)
{
    JB_AUTO(close_folder) DIR *listing = opendir(folder);
    jb_pack_file *files = NULL;
    size_t count = 0;
    if (!listing)
        return jb_fail_errno(err, "cannot open the folder %.300s", folder);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = jb_arena_text(arena, jb_str(entry->d_name));
        jb_bytes text = { 0 };
        if (!jb_ends_with(name, ".json"))
            continue;
        if (!is_run(name, NULL))
            return jb_fail(err, JB_E_UNSUPPORTED,
                           "%.300s/%s holds no vectors that this build knows: move it away", folder,
                           name);
        JB_TRY_IN(
            jb_file_read(arena, dirfd(listing), name, JB_PACK_MAX_FILE_MIB * JB_MIB, &text, err),
            err, "%.300s/%s", folder, name);
        JB_APPEND(arena, files, count, (jb_pack_file){ name, text });
    }
    *out = (jb_pack){ files, count };
    return jb_arena_check(arena, err);
}

/* What all of a file's vectors share, such as a key. */
static bool is_setting(const jb_json *member)
{
    return member->kind == JB_JSON_TEXT || jb_bytes_are(member->key, "host_ids");
}

/* Vectors hold floats and huge integers, as things to refuse. */
static jb_status parse_file(jb_arena *arena, const jb_pack *pack, const char *name, jb_json **out,
                            jb_error *err)
{
    const jb_pack_file *file = NULL;
    for (size_t i = 0; i < pack->count; i++)
        file = strcmp(pack->files[i].name, name) == 0 ? &pack->files[i] : file;
    if (!file)
        return jb_fail(err, JB_E_NOT_FOUND, "the file is missing");
    JB_TRY(jb_json_parse_foreign(arena, file->text, out, err));
    if ((*out)->kind != JB_JSON_OBJECT)
        return jb_fail(err, JB_E_MALFORMED, "the file must hold an object");
    JB_JSON_EACH(member, *out)
        if (!is_setting(member) && !is_run(name, &member->key))
            return jb_fail(err, JB_E_UNSUPPORTED, "no class runs its \"%.100s\"", member->key.data);
    return JB_OK;
}

static jb_status run_vector(const vector_set *set, const jb_json *file, const jb_json *json,
                            jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(VECTOR_CAP_BYTES);
    jb_vector v = { &arena, file, json, NULL };
    jb_status status = set->check(&v, err);
    if (v.lacks)
        return jb_fail(err, JB_E_MALFORMED, "its \"%s\" is missing, empty or malformed", v.lacks);
    JB_TRY(jb_arena_check(&arena, err));
    return status;
}

static jb_status run_set(jb_arena *arena, const vector_set *set, const jb_json *file,
                         jb_tally *tally, jb_error *err)
{
    const jb_json *member = jb_json_get(file, set->member);
    bool listed = member && member->kind == JB_JSON_ARRAY;
    if (!member || (!listed && member->kind != JB_JSON_OBJECT) || !member->first)
        return jb_fail(err, JB_E_MALFORMED, "it has no vectors in \"%s\"", set->member);
    size_t number = 0;
    for (const jb_json *json = listed ? member->first : member; json;
         json = listed ? json->next : NULL) {
        const jb_json *name = jb_json_get(json, "name");
        const char *label = jb_arena_format(arena, "%s: %s %zu", set->file, set->member, ++number);
        if (name && name->kind == JB_JSON_TEXT)
            label = jb_arena_format(arena, "%s (%.100s)", label, name->text.data);
        jb_tally_add(arena, tally, label, run_vector(set, file, json, err), err);
    }
    return JB_OK;
}

jb_tally jb_pack_run(jb_arena *arena, const jb_pack *pack, unsigned number)
{
    jb_tally tally = { 0 };
    const char *name = "";
    jb_json *file = NULL;
    jb_error err;
    for (const vector_set *set = sets; set < sets + JB_COUNT(sets); set++) {
        if (set->class != number)
            continue;
        jb_status status = JB_OK;
        if (strcmp(set->file, name) != 0) {
            name = set->file;
            status = parse_file(arena, pack, name, &file, &err);
            file = status == JB_OK ? file : NULL;
        }
        if (file)
            status = run_set(arena, set, file, &tally, &err);
        if (status != JB_OK)
            jb_tally_add(arena, &tally, name, status, &err);
    }
    return tally;
}
