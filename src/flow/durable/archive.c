/* A suspended run in one stream: the tag, the record, and each object when the snapshot first needs
 * it, every one behind its length. So it names no file and holds nothing that the record, which is
 * checked first, does not lead to. */
#include <endian.h>

#include "flow/durable/parts.h"
#include "flow/durable/snapshot.h"
#include "host/file.h"

#define TAG "joulebox.durable-archive/1"

typedef struct {
    int fd;
    jb_folder objects;
} archive;

static void archive_drop(archive *it)
{
    jb_folder_drop(&it->objects);
}

static jb_status write_length(int fd, uint64_t len, jb_error *err)
{
    len = htole64(len);
    return jb_fd_write(fd, jb_bytes_of(&len, sizeof len)) ? JB_OK
                                                          : jb_fail_errno(err, "cannot be written");
}

static jb_status write_part(int fd, jb_bytes bytes, jb_error *err)
{
    JB_TRY(write_length(fd, bytes.len, err));
    return jb_fd_write(fd, bytes) ? JB_OK : jb_fail_errno(err, "cannot be written");
}

static jb_status send_object(void *context, jb_id id, uint64_t max_bytes, jb_error *err)
{
    const archive *it = context;
    JB_AUTO(jb_object_drop) jb_object object = { .fd = -1 };
    (void)max_bytes;
    JB_TRY(jb_object_open(&it->objects, id, &object, err));
    JB_TRY(write_length(it->fd, object.size, err));
    return jb_object_copy(&object, it->fd, false, err);
}

jb_status jb_durable_export(jb_durable *run, int fd, jb_error *err)
{
    JB_AUTO(archive_drop) archive it = { fd, { .fd = -1 } };
    if (!run->record.suspended)
        return jb_fail(err, JB_E_DENIED, "%s is not suspended: suspend it first", run->name);
    JB_TRY(jb_durable_authenticate(run, (jb_run_expect){ 0 }, err));
    JB_TRY(jb_durable_objects(run, &it.objects, err));
    JB_TRY_IN(write_part(fd, jb_str(TAG), err), err, "the archive");
    JB_TRY_IN(write_part(fd, run->lines, err), err, "the archive");
    JB_TRY_IN(jb_snapshot_walk(&it.objects, &run->record.snapshot, -1, send_object, &it, err), err,
              "exporting the snapshot");
    return JB_OK;
}

static jb_status read_exactly(int fd, void *out, size_t len, jb_error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = jb_fd_read_some(fd, (char *)out + done, len - done);
        if (got == 0)
            return jb_fail(err, JB_E_MALFORMED, "it is cut short");
        if (got < 0)
            return jb_fail_errno(err, "cannot be read");
        done += (size_t)got;
    }
    return JB_OK;
}

static jb_status read_length(int fd, uint64_t max, uint64_t *out, jb_error *err)
{
    JB_TRY(read_exactly(fd, out, sizeof *out, err));
    *out = le64toh(*out);
    return *out <= max ? JB_OK : jb_fail(err, JB_E_MALFORMED, "it is longer than it may be");
}

static jb_status read_part(jb_arena *arena, int fd, uint64_t max, jb_bytes *out, jb_error *err)
{
    uint64_t len = 0;
    JB_TRY(read_length(fd, max, &len, err));
    void *bytes = jb_arena_raw(arena, len + 1);
    JB_TRY(jb_arena_check(arena, err));
    *out = jb_bytes_of(bytes, len);
    return read_exactly(fd, bytes, len, err);
}

static jb_status receive_object(void *context, jb_id id, uint64_t max_bytes, jb_error *err)
{
    const archive *it = context;
    uint64_t len = 0;
    JB_TRY(read_length(it->fd, max_bytes, &len, err));
    return jb_object_receive(&it->objects, it->fd, len, id, err);
}

static jb_status admit(jb_durable *run, int fd, const jb_request *options, jb_error *err)
{
    jb_bytes tag = { 0 };
    jb_status status = read_part(run->arena, fd, 2 * strlen(TAG), &tag, err);
    if (status == JB_E_SYSTEM)
        return jb_error_prefix(err, "the archive");
    if (status != JB_OK || !jb_bytes_are(tag, TAG))
        return jb_fail(err, JB_E_MALFORMED, "it is no " TAG ", as `durable export` writes them");
    JB_TRY_IN(read_part(run->arena, fd, JB_RUN_RECORD_MAX_BYTES, &run->lines, err), err,
              "the archive's record");
    JB_TRY(jb_durable_authenticate(run, (jb_run_expect){ 0 }, err));
    if (!run->record.suspended)
        return jb_fail(err, JB_E_DENIED, "the archive's record does not end in a suspension");
    return jb_durable_within(run->arena, &run->record.unit, options, "joulebox durable import",
                             err);
}

static jb_status import(jb_durable *run, int fd, const jb_request *options, jb_error *err)
{
    JB_AUTO(archive_drop) archive it = { fd, { .fd = -1 } };
    char more = 0;
    JB_TRY(jb_durable_stage(run, err));
    JB_TRY(admit(run, fd, options, err));
    JB_TRY(jb_durable_workspace_check(run, options, err));
    JB_TRY(jb_durable_objects(run, &it.objects, err));
    JB_TRY_IN(jb_snapshot_walk(&it.objects, &run->record.snapshot, -1, receive_object, &it, err),
              err, "the archive's snapshot");
    if (jb_fd_read_some(fd, &more, 1) != 0)
        return jb_fail(err, JB_E_MALFORMED, "the archive goes on after its last object");
    if (syncfs(it.objects.fd) < 0)
        return jb_folder_fail(&it.objects, "sync", "", err);
    JB_TRY(jb_folder_replace(&run->folder, JB_DURABLE_RECORD, run->lines, err));
    JB_TRY(jb_durable_mark_head(run, err));
    JB_TRY(jb_durable_setting_write(run, options, err));
    return jb_durable_publish(run, err);
}

jb_status jb_durable_import(jb_durable *run, int fd, const jb_request *options, jb_error *err)
{
    jb_status status = import(run, fd, options, err);
    if (status != JB_OK)
        jb_durable_abandon(run);
    return status;
}
