/* The file of a run's record. */
#include <fcntl.h>

#include "flow/durable/parts.h"
#include "host/clock.h"
#include "host/file.h"

/* Names a head that the record has reached, so that the loss of its last lines is noticed. */
#define HEAD "head"

jb_status jb_durable_mark_head(const jb_durable *run, jb_error *err)
{
    return jb_folder_replace(&run->folder, HEAD, jb_str(jb_id_format(run->record.head).text), err);
}

static jb_status load(jb_durable *run, jb_json *listing, jb_error *err)
{
    jb_bytes text = { 0 };
    jb_id head;
    JB_TRY_IN(jb_file_read(run->arena, run->folder.fd, HEAD, JB_KIB, &text, err), err, HEAD);
    if (!jb_id_parse(text, &head))
        return jb_fail(err, JB_E_MALFORMED, "the file " HEAD " holds no id");
    JB_TRY(jb_file_read(run->arena, run->folder.fd, JB_DURABLE_RECORD, JB_RUN_RECORD_MAX_BYTES,
                        &text, err));
    /* A line without its end was never acknowledged. The next one takes its place. */
    while (text.len && text.data[text.len - 1] != '\n')
        text.len--;
    run->lines = text;
    run->record_bytes = text.len;
    jb_run_expect expect = {
        .own = true, .unit_id = &run->setting.unit_id, .head = &head, .listing = listing
    };
    return jb_run_record_read(run->arena, text, &expect, &run->record, err);
}

jb_status jb_durable_load(jb_durable *run, jb_json *listing, jb_error *err)
{
    JB_TRY_IN(load(run, listing, err), err, "the record of %s", run->name);
    return JB_OK;
}

jb_status jb_durable_open(jb_durable *run, jb_durable_access access, jb_json *listing,
                          jb_error *err)
{
    JB_TRY(jb_durable_find(run, access, err));
    JB_TRY(jb_durable_setting_read(run, err));
    return jb_durable_load(run, listing, err);
}

static jb_status trust(const jb_durable *run, jb_run_expect *expect, jb_error *err)
{
    jb_keys keys = { 0 };
    jb_public_key own;
    JB_TRY(jb_store_key(run->store, true, &own, err));
    jb_keys_add(run->arena, &keys, &own);
    JB_TRY(jb_trusted_read(run->arena, jb_store_folder(run->store), &keys, err));
    expect->keys = keys.items;
    expect->key_count = keys.count;
    return jb_arena_check(run->arena, err);
}

jb_status jb_durable_authenticate(jb_durable *run, jb_run_expect expect, jb_error *err)
{
    bool named = expect.keys;
    if (!named)
        JB_TRY(trust(run, &expect, err));
    jb_status status = jb_run_record_read(run->arena, run->lines, &expect, &run->record, err);
    if (status == JB_E_NOT_FOUND && !named)
        jb_error_append(err, "if you trust that host, give its key to `joulebox key trust`");
    return status == JB_OK ? JB_OK : jb_error_prefix(err, "the record of %s", run->name);
}

jb_status jb_durable_append(jb_durable *run, jb_segment segment, jb_error *err)
{
    jb_run_expect expect = { 0 };
    jb_run_record record = run->record;
    const jb_signer *signer = NULL;
    jb_bytes line = { 0 };
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    segment.at_us = jb_now_us();
    JB_TRY(trust(run, &expect, err));
    JB_TRY(jb_store_signer(run->store, &signer, err));
    JB_TRY(jb_run_record_extend(run->arena, &record, &segment, signer, &expect, &line, err));
    if (run->record_bytes + line.len > JB_RUN_RECORD_MAX_BYTES)
        return jb_fail(err, JB_E_DENIED, "the record of %s is full", run->name);
    JB_TRY(jb_folder_open(&run->folder, JB_DURABLE_RECORD, O_WRONLY | O_CREAT | O_APPEND, &fd,
                          &info, err));
    if (ftruncate(fd, (off_t)run->record_bytes) < 0 || !jb_fd_write(fd, line) || fsync(fd) < 0)
        return jb_folder_fail(&run->folder, "append to", JB_DURABLE_RECORD, err);
    run->record = record;
    run->record_bytes += line.len;
    jb_status status = jb_durable_mark_head(run, err);
    return segment.kind == JB_STARTED ? status : JB_OK; /* an earlier head does no harm */
}
