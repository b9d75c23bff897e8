/* Run records and snapshots: class C6. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/path.h"
#include "codec/encoding.h"
#include "conformance/scratch.h"
#include "conformance/vector.h"
#include "core/run_record.h"
#include "flow/durable/snapshot.h"
#include "host/fd.h"
#include "host/file.h"

static jb_status read_record(jb_vector *v, const jb_id *head, jb_run_record *out, jb_error *err)
{
    jb_expect trusted;
    JB_TRY(jb_vector_expect(v, &trusted, err));
    jb_run_expect expect = { trusted.keys, trusted.key_count, .head = head };
    return jb_run_record_read(v->arena, jb_vector_get(v, v->json, "record", JB_JSON_TEXT)->text,
                              &expect, out, err);
}

jb_status jb_vector_record(jb_vector *v, jb_error *err)
{
    jb_run_record record;
    JB_TRY(read_record(v, NULL, &record, err));
    jb_id genesis = jb_run_genesis(record.unit_id, record.grants_id);
    JB_TRY(jb_vector_is_id(v, v->json, "unit_id", record.unit_id, err));
    JB_TRY(jb_vector_is_id(v, v->json, "grants_id", record.grants_id, err));
    JB_TRY(jb_vector_is_id(v, v->json, "genesis", genesis, err));
    JB_TRY(jb_vector_is_id(v, v->json, "head", record.head, err));
    JB_TRY(jb_vector_is_number(v, v->json, "executed_uj", record.executed_uj, err));
    JB_TRY(jb_vector_is_number(v, v->json, "idle_uj", record.idle_uj, err));
    return jb_vector_is_json(v, v->json, "suspended", jb_json_bool(v->arena, record.suspended),
                             err);
}

jb_status jb_vector_record_refused(jb_vector *v, jb_error *err)
{
    jb_run_record record;
    bool known = jb_json_get(v->json, "head");
    jb_id head = known ? jb_vector_id(v, v->json, "head") : (jb_id){ 0 };
    return jb_vector_is_refused(v, read_record(v, known ? &head : NULL, &record, err), err);
}

typedef struct {
    jb_arena *arena;
    const char *scratch;
    jb_folder objects;
    const jb_json *next; /* of `objects_hex` */
    jb_snapshot snapshot;
} intake;

static void intake_drop(intake *it)
{
    jb_fd_drop(&it->objects.fd);
    jb_scratch_drop(&it->scratch);
}

static jb_status make_folder(const intake *it, const char *name, int *out, jb_error *err)
{
    const char *path = jb_path_join(it->arena, it->scratch, name);
    JB_TRY(jb_arena_check(it->arena, err));
    if (mkdir(path, 0700) < 0 || (*out = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return jb_fail_errno(err, "cannot make %.300s", path);
    return JB_OK;
}

static jb_status receive_object(void *context, jb_id id, uint64_t max_bytes, jb_error *err)
{
    intake *it = context;
    jb_bytes bytes = { 0 };
    if (!it->next || it->next->kind != JB_JSON_TEXT)
        return jb_fail(err, JB_E_MALFORMED, "objects_hex is cut short");
    if (it->next->text.len)
        JB_TRY(jb_hex_parse(it->arena, it->next->text, &bytes, err));
    it->next = it->next->next;
    if (bytes.len > max_bytes)
        return jb_fail(err, JB_E_MALFORMED, "it is longer than it may be");
    JB_AUTO(jb_fd_drop) int fd = memfd_create("object", MFD_CLOEXEC);
    if (fd < 0 || !jb_fd_write(fd, bytes) || lseek(fd, 0, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot hold an object");
    return jb_object_receive(&it->objects, fd, bytes.len, id, err);
}

/* As `durable import` does. */
static jb_status take_in(jb_vector *v, intake *it, jb_error *err)
{
    it->next = jb_vector_get(v, v->json, "objects_hex", JB_JSON_ARRAY)->first;
    JB_TRY(jb_snapshot_read(jb_vector_get(v, v->json, "snapshot", JB_JSON_OBJECT), &it->snapshot,
                            err));
    JB_TRY(jb_scratch_make(v->arena, &it->scratch, err));
    it->objects.path = it->scratch;
    JB_TRY(make_folder(it, "objects", &it->objects.fd, err));
    JB_TRY(jb_snapshot_walk(&it->objects, &it->snapshot, -1, receive_object, it, err));
    return it->next ? jb_fail(err, JB_E_MALFORMED, "objects_hex goes on after the last object")
                    : JB_OK;
}

/* Once it is restored, it gives the same snapshot again. */
jb_status jb_vector_snapshot(jb_vector *v, jb_error *err)
{
    JB_AUTO(intake_drop) intake it = { v->arena, .objects.fd = -1 };
    JB_AUTO(jb_fd_drop) int files = -1;
    jb_snapshot again = { 0 };
    jb_id_set used = { 0 };
    JB_TRY(take_in(v, &it, err));
    JB_TRY(make_folder(&it, "files", &files, err));
    JB_TRY(jb_snapshot_walk(&it.objects, &it.snapshot, files, NULL, NULL, err));
    JB_TRY(jb_snapshot_take(v->arena, files, &it.objects, &again, &used, err));
    return jb_vector_is_json(v, v->json, "snapshot", jb_snapshot_json(v->arena, &again), err);
}

jb_status jb_vector_snapshot_refused(jb_vector *v, jb_error *err)
{
    JB_AUTO(intake_drop) intake it = { v->arena, .objects.fd = -1 };
    return jb_vector_is_refused(v, take_in(v, &it, err), err);
}
