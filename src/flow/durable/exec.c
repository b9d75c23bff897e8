/* One execution. Its mark holds the head before it, and then the bundle, which the Supervisor adds.
 * So whichever command finds the mark can complete the record. */
#include <fcntl.h>
#include <sys/file.h>

#include "base/path.h"
#include "core/bundle.h"
#include "flow/durable/parts.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/file.h"
#include "store/lock.h"

#define PATIENCE_US UINT64_C(60000000)

/* Room for the largest bundle, and for a last suspension. */
#define RECORD_FULL_BYTES (JB_RUN_RECORD_MAX_BYTES - JB_BUNDLE_MAX_BYTES - 2 * JB_MIB)

static jb_status unmark(const jb_durable *run, jb_error *err)
{
    if (unlinkat(run->folder.fd, JB_DURABLE_RUNNING, 0) < 0)
        return jb_folder_fail(&run->folder, "remove", JB_DURABLE_RUNNING, err);
    return JB_OK;
}

/* The files come first, so that no record tells of work that a power failure could undo. */
static jb_status record(jb_durable *run, const jb_json *bundle, jb_error *err)
{
    jb_segment segment = { .kind = bundle ? JB_EXECUTED : JB_INTERRUPTED, .bundle = bundle };
    JB_TRY(jb_durable_workspace_sync(run, err));
    JB_TRY(jb_durable_append(run, segment, err));
    return unmark(run, err);
}

jb_status jb_durable_recover(jb_durable *run, jb_error *err)
{
    struct stat info;
    jb_bytes head = { 0 };
    jb_reader mark = { 0 };
    jb_json *bundle = NULL;
    JB_AUTO(jb_fd_drop) int fd = -1;
    jb_status status = jb_folder_open(&run->folder, JB_DURABLE_RUNNING, O_RDWR, &fd, &info, err);
    if (status != JB_OK)
        return status == JB_E_NOT_FOUND ? JB_OK : status;
    JB_TRY(
        jb_lock_take(&run->folder, JB_DURABLE_RUNNING, fd, LOCK_EX, PATIENCE_US, run->notice, err));
    JB_TRY(jb_fd_read(run->arena, fd, JB_BUNDLE_MAX_BYTES + JB_KIB, &mark.rest, err));
    if (jb_read(&mark, JB_ID_TEXT_LEN, &head, err) == JB_OK &&
        !jb_bytes_are(head, jb_id_format(run->record.head).text))
        return unmark(run, err); /* its segment was written */
    if (jb_json_parse(run->arena, mark.rest, &bundle, err) == JB_OK &&
        ((status = record(run, bundle, err)) == JB_OK || status == JB_E_SYSTEM))
        return status;
    return record(run, NULL, err);
}

typedef struct {
    const jb_durable *run;
    jb_status (*act)(jb_durable *, jb_error *);
} errand;

/* The parent has the lock. */
static int act_apart(void *context)
{
    const errand *it = context;
    jb_durable run = jb_durable_named(it->run->arena, it->run->name, -1, NULL);
    jb_error err = { 0 };
    if (jb_durable_open(&run, JB_DURABLE_LOOK, NULL, &err) != JB_OK || it->act(&run, &err) != JB_OK)
        return !jb_fd_write(JB_CHILD_CHANNEL, jb_str(err.text));
    return 0;
}

/* A child signs, since our memory is what the Supervisor starts from. */
jb_status jb_durable_apart(jb_durable *run, jb_status (*act)(jb_durable *, jb_error *),
                           jb_error *err)
{
    int child = -1;
    jb_bytes said = { 0 };
    JB_AUTO(jb_fd_drop) int ours = -1;
    JB_AUTO(jb_fd_drop) int theirs = -1;
    JB_TRY(jb_channel_pipe(&ours, &theirs, err));
    /* As its stdin, our lock lasts for as long as the child does, even if we are killed. */
    JB_TRY(jb_child_start((const int[]){ run->folder.fd, -1, -1, theirs }, act_apart,
                          &(errand){ run, act }, &child, err));
    jb_fd_drop(&theirs);
    jb_status status = jb_fd_read(run->arena, ours, sizeof err->text, &said, err);
    if (jb_child_reap(&child) || status != JB_OK || said.len)
        return jb_fail(err, JB_E_SYSTEM, "%s",
                       said.len ? (const char *)said.data : "the process was killed");
    return jb_durable_load(run, NULL, err);
}

jb_status jb_durable_catch_up(jb_durable *run, jb_error *err)
{
    if (faccessat(run->folder.fd, JB_DURABLE_RUNNING, F_OK, 0) == 0)
        JB_TRY_IN(jb_durable_apart(run, jb_durable_recover, err), err,
                  "an earlier exec cannot be recorded");
    return JB_OK;
}

static jb_status mark(const jb_durable *run, int *fd, jb_error *err)
{
    struct stat info;
    JB_TRY(jb_folder_replace(&run->folder, JB_DURABLE_RUNNING,
                             jb_str(jb_id_format(run->record.head).text), err));
    JB_TRY(jb_folder_open(&run->folder, JB_DURABLE_RUNNING, O_RDONLY, fd, &info, err));
    if (fcntl(*fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) < 0)
        return jb_folder_fail(&run->folder, "lock", JB_DURABLE_RUNNING, err);
    return JB_OK;
}

static bool is_its_image(const jb_run_unit *unit, const jb_image_tree *tree)
{
    if (!unit->has_manifest)
        return !tree;
    return tree && jb_id_equal(tree->manifest_id, unit->manifest) &&
           strcmp(tree->digest, unit->image) == 0;
}

jb_status jb_durable_exec(jb_durable *run, const jb_job_spec *spec, const jb_job_result **result,
                          jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder workspace = { .fd = -1 };
    JB_AUTO(jb_fd_drop) int marked = -1;
    if (run->record.suspended)
        return jb_fail(err, JB_E_DENIED, "%s is suspended: resume it first", run->name);
    JB_TRY(jb_durable_catch_up(run, err));
    if (!spec->request->memory_id && jb_durable_has_process(run))
        return jb_fail(err, JB_E_DENIED, "%s has a process that was stopped: resume it first",
                       run->name);
    if (run->record_bytes > RECORD_FULL_BYTES)
        return jb_fail(err, JB_E_DENIED, "the record of %s is full: go on in a new run", run->name);
    if (!is_its_image(&run->record.unit, spec->request->tree))
        return jb_fail(err, JB_E_DENIED, "the environment of %s has drifted (§14)", run->name);
    JB_TRY(jb_durable_workspace_open(run, &workspace, err));
    jb_request request = *spec->request;
    request.parking = run->folder.path;
    request.challenged = true;
    memcpy(request.challenge, run->record.head.bytes, sizeof request.challenge);
    jb_job_spec job = *spec;
    job.request = &request;
    job.workspace = workspace.path;
    job.workspace_resolved = true;
    job.bundle_file = jb_path_join(run->arena, run->folder.path, JB_DURABLE_RUNNING);
    JB_TRY(jb_arena_check(run->arena, err));
    JB_TRY(mark(run, &marked, err));
    *result = jb_job_run(run->arena, &job, run->cancel_fd);
    if (!*result)
        return jb_fail(err, JB_E_SYSTEM, "out of memory");
    if (!(*result)->started)
        return unmark(run, err);
    if (!(*result)->report)
        return jb_durable_recover(run, err);
    JB_TRY(record(run, jb_json_get((*result)->report, "bundle"), err));
    jb_durable_put_process_away(run);
    return JB_OK;
}
