/* A process that outlasts a suspension, in the memory of its guest. The Supervisor of its exec puts
 * that in the run's folder, and whichever command finds it there can go on from it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "flow/durable/memory.h"
#include "flow/durable/parts.h"
#include "supervisor/parked.h"

enum { PAUSE_MS = 20 };

bool jb_durable_has_process(const jb_durable *run)
{
    return run->record.suspended ? run->record.snapshot.has_memory
                                 : faccessat(run->folder.fd, JB_PARKED_FILE, F_OK, 0) == 0;
}

jb_status jb_durable_forget_process(const jb_durable *run, jb_error *err)
{
    if (unlinkat(run->folder.fd, JB_PARKED_FILE, 0) < 0)
        return errno == ENOENT ? JB_OK
                               : jb_folder_fail(&run->folder, "remove", JB_PARKED_FILE, err);
    return jb_folder_sync(&run->folder, JB_PARKED_FILE, run->folder.fd, err);
}

jb_status jb_durable_take_process(const jb_durable *run, const jb_folder *objects,
                                  jb_snapshot *snapshot, jb_id_set *used, jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    if (!jb_durable_has_process(run))
        return JB_OK;
    JB_TRY(jb_folder_open(&run->folder, JB_PARKED_FILE, O_RDONLY, &fd, &info, err));
    JB_TRY_IN(jb_memory_take(run->arena, fd, objects, snapshot, used, err), err, "its memory");
    return JB_OK;
}

jb_status jb_durable_restore_process(const jb_durable *run, const jb_folder *objects, jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    const jb_snapshot *snapshot = &run->record.snapshot;
    JB_TRY(jb_durable_forget_process(run, err));
    if (!snapshot->has_memory)
        return JB_OK;
    JB_TRY(jb_folder_open(&run->folder, JB_PARKED_FILE, O_WRONLY | O_CREAT, &fd, &info, err));
    if (jb_memory_restore(objects, snapshot->memory, fd, err) != JB_OK) {
        unlinkat(run->folder.fd, JB_PARKED_FILE, 0);
        return jb_error_prefix(err, "its memory");
    }
    return jb_folder_sync(&run->folder, JB_PARKED_FILE, fd, err);
}

static bool is_running_a_guest(const jb_durable *run)
{
    return jb_grants_tier(&run->record.unit.grants, NULL) >= JB_S5 &&
           strcmp(jb_durable_state(run), "running") == 0;
}

/* `*asked` if a Supervisor was reached, which has then ended. It listens only from when its jail is
 * built. */
static jb_status ask_to_park(const jb_durable *run, bool *asked, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    while (is_running_a_guest(run)) {
        fd = jb_parking_socket(run->folder.fd, false);
        if (fd < 0 && errno != ENOENT && errno != ECONNREFUSED)
            return jb_folder_fail(&run->folder, "connect to", JB_PARKING_SOCKET, err);
        struct pollfd waits[] = { { run->cancel_fd, POLLIN, 0 }, { fd, POLLIN, 0 } };
        while (poll(waits, JB_COUNT(waits), fd < 0 ? PAUSE_MS : -1) < 0)
            continue;
        if (waits[0].revents)
            return jb_fail(err, JB_E_DENIED, "cancelled while %s was being suspended", run->name);
        if (fd >= 0)
            break;
    }
    char why[sizeof err->text];
    ssize_t len = fd < 0 ? 0 : recv(fd, why, sizeof why, 0);
    *asked = fd >= 0;
    return len > 0
               ? jb_fail(err, JB_E_DENIED, "the exec in %s goes on: %.*s", run->name, (int)len, why)
               : JB_OK;
}

jb_status jb_durable_stop_and_suspend(jb_durable *run, jb_error *err)
{
    bool asked = false;
    JB_TRY(jb_durable_open(run, JB_DURABLE_LOOK, NULL, err));
    for (jb_status status = JB_E_DENIED; status != JB_OK;) {
        JB_TRY(ask_to_park(run, &asked, err));
        jb_durable_drop(run);
        status = jb_durable_open(run, asked ? JB_DURABLE_QUEUE : JB_DURABLE_HOLD, NULL, err);
        if (status != JB_OK && (asked || !is_running_a_guest(run))) /* one has begun meanwhile */
            return status;
    }
    return asked && run->record.suspended ? JB_OK : jb_durable_suspend(run, err);
}

jb_status jb_durable_resume_files(jb_durable *run, jb_error *err)
{
    if (run->record.suspended || !jb_durable_has_process(run))
        JB_TRY(jb_durable_resume(run, err));
    return jb_durable_forget_process(run, err);
}

static jb_status check_record(jb_durable *run, jb_error *err)
{
    return jb_durable_authenticate(run, (jb_run_expect){ 0 }, err);
}

/* A kill can leave a process that no snapshot has yet, and the record is to show what is resumed
 * (§13). But where the files fit in no snapshot, only the process can mend that, so it goes on. */
static jb_status bring_back(jb_durable *run, jb_id *memory_id, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder objects = { .fd = -1 };
    jb_snapshot snapshot = { 0 };
    JB_TRY(jb_durable_catch_up(run, err));
    if (!jb_durable_has_process(run))
        return jb_fail(err, JB_E_DENIED, "%s has no process that was suspended", run->name);
    if (run->record.suspended || jb_durable_apart(run, jb_durable_suspend, err) == JB_OK) {
        snapshot = run->record.snapshot;
        JB_TRY(jb_durable_apart(run, jb_durable_resume, err));
    } else {
        JB_TRY(jb_durable_apart(run, check_record, err));
        JB_TRY(jb_durable_objects(run, &objects, err));
        JB_TRY(jb_durable_take_process(run, &objects, &snapshot, &(jb_id_set){ 0 }, err));
    }
    *memory_id = snapshot.memory;
    return JB_OK;
}

static jb_status start_again(jb_durable *run, const jb_job_spec *spec, jb_id memory_id,
                             const jb_job_result **result, jb_error *err)
{
    struct stat info;
    jb_parked parked;
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(jb_folder_open(&run->folder, JB_PARKED_FILE, O_RDONLY, &fd, &info, err));
    JB_TRY_IN(jb_parked_read(run->arena, fd, &parked, err), err, "its memory");
    jb_fd_drop(&fd);
    jb_request request = *spec->request;
    request.argv = parked.argv;
    request.memory_id = &memory_id;
    jb_parked_limit(&parked, &request.grants);
    jb_job_spec job = *spec;
    job.request = &request;
    JB_TRY(jb_durable_exec(run, &job, result, err));
    if ((*result)->started)
        return JB_OK;
    /* A link in the workspace must not be a way to learn what the host has at a path. */
    if ((*result)->status == JB_E_NOT_FOUND || (*result)->status == JB_E_NOT_RUNNABLE)
        return jb_fail(err, JB_E_DENIED, "%.300s can no longer be executed", *parked.argv.items);
    return jb_fail(err, JB_E_DENIED, "%.700s", (*result)->error.text);
}

jb_status jb_durable_go_on(jb_durable *run, const jb_job_spec *spec, const jb_job_result **result,
                           jb_error *err)
{
    jb_id memory_id;
    JB_TRY(bring_back(run, &memory_id, err));
    jb_status status = start_again(run, spec, memory_id, result, err);
    if (*result && (*result)->started)
        return status;
    jb_durable_put_process_away(run);
    *result = NULL;
    jb_error_append(err, "it stays suspended, and `durable resume --without-process` brings back "
                         "the files alone");
    return jb_error_prefix(err, "the process of %s cannot go on", run->name);
}

void jb_durable_put_process_away(jb_durable *run)
{
    jb_error err;
    if (jb_durable_has_process(run) &&
        (jb_durable_load(run, NULL, &err) != JB_OK || jb_durable_suspend(run, &err) != JB_OK) &&
        run->notice)
        run->notice("note: its process is stopped, but not yet in a snapshot: %s", err.text);
}
