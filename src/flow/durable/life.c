/* Starting, suspending, resuming and verifying. */
#include <sys/random.h>

#include "flow/durable/parts.h"
#include "flow/durable/snapshot.h"

static jb_strings set_of(jb_arena *arena, const jb_strings *list)
{
    jb_strings set = { 0 };
    jb_strings_add_all(arena, &set, list);
    jb_strings_make_set(&set);
    return set;
}

static jb_status start(jb_durable *run, const jb_request *options, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder workspace = { .fd = -1 };
    jb_run_unit unit = { .grants = options->grants,
                         .defaults = options->grants_program,
                         .env = set_of(run->arena, &options->env),
                         .passed = set_of(run->arena, &options->passed),
                         .mounts = options->mounts };
    if (getrandom(unit.nonce, sizeof unit.nonce, 0) != sizeof unit.nonce)
        return jb_fail_errno(err, "cannot draw a nonce");
    if (options->tree) {
        unit.has_manifest = true;
        unit.manifest = options->tree->manifest_id;
        unit.image = options->tree->digest;
    }
    JB_TRY(jb_durable_stage(run, err));
    JB_TRY(jb_durable_append(run, (jb_segment){ .kind = JB_STARTED, .unit = &unit }, err));
    JB_TRY(jb_durable_workspace_check(run, options, err));
    JB_TRY(jb_durable_setting_write(run, options, err));
    JB_TRY(jb_durable_workspace_make(run, &workspace, err));
    return jb_durable_publish(run, err);
}

jb_status jb_durable_start(jb_durable *run, const jb_request *options, jb_error *err)
{
    jb_status status = start(run, options, err);
    if (status != JB_OK)
        jb_durable_abandon(run);
    return status;
}

/* One call for the whole file system costs far less than one for each of many files. */
static jb_status sync_all(const jb_folder *folder, jb_error *err)
{
    return syncfs(folder->fd) < 0 ? jb_folder_fail(folder, "sync", "", err) : JB_OK;
}

jb_status jb_durable_suspend(jb_durable *run, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder workspace = { .fd = -1 };
    JB_AUTO(jb_folder_drop) jb_folder objects = { .fd = -1 };
    const jb_run_unit *unit = &run->record.unit;
    jb_snapshot snapshot = { .has_manifest = unit->has_manifest, .manifest = unit->manifest };
    jb_id_set used = { 0 };
    if (run->record.suspended)
        return jb_fail(err, JB_E_DENIED, "%s is suspended already", run->name);
    /* The files are not put away behind a record that could not bring them back. */
    JB_TRY(jb_durable_authenticate(run, (jb_run_expect){ 0 }, err));
    JB_TRY(jb_durable_recover(run, err));
    JB_TRY(jb_durable_workspace_open(run, &workspace, err));
    JB_TRY(jb_durable_objects(run, &objects, err));
    if (jb_snapshot_take(run->arena, workspace.fd, &objects, &snapshot, &used, err) != JB_OK ||
        jb_durable_take_process(run, &objects, &snapshot, &used, err) != JB_OK ||
        sync_all(&objects, err) != JB_OK) {
        jb_objects_keep(&objects, &(jb_id_set){ 0 }); /* they may be what filled the disk */
        return jb_error_prefix(err, "%s stays active", run->name);
    }
    JB_TRY(jb_durable_append(run, (jb_segment){ .kind = JB_SUSPENDED, .snapshot = snapshot }, err));
    jb_objects_keep(&objects, &used);
    if ((jb_durable_forget_process(run, err) != JB_OK ||
         jb_durable_workspace_remove(run, run->setting.place, err) != JB_OK) &&
        run->notice)
        run->notice("note: %s", err->text);
    return JB_OK;
}

jb_status jb_durable_resume(jb_durable *run, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder workspace = { .fd = -1 };
    JB_AUTO(jb_folder_drop) jb_folder objects = { .fd = -1 };
    if (!run->record.suspended)
        return jb_fail(err, JB_E_DENIED, "%s is not suspended", run->name);
    JB_TRY(jb_durable_authenticate(run, (jb_run_expect){ 0 }, err));
    JB_TRY_IN(jb_durable_check_manifest(run, err), err, "%s", run->name);
    JB_TRY(jb_durable_objects(run, &objects, err));
    jb_snapshot snapshot = run->record.snapshot;
    /* What a killed suspension left may be the only sound copy of a file. */
    if (jb_durable_has_workspace(run))
        JB_TRY_IN(jb_snapshot_walk(&objects, &snapshot, -1, NULL, NULL, err), err,
                  "the snapshot of %s", run->name);
    JB_TRY(jb_durable_workspace_make(run, &workspace, err));
    if (jb_snapshot_walk(&objects, &snapshot, workspace.fd, NULL, NULL, err) != JB_OK ||
        jb_durable_restore_process(run, &objects, err) != JB_OK) {
        (void)!jb_durable_workspace_remove(run, run->setting.place, &(jb_error){ 0 });
        return jb_error_prefix(err, "the snapshot of %s", run->name);
    }
    JB_TRY(sync_all(&workspace, err));
    return jb_durable_append(run, (jb_segment){ .kind = JB_RESUMED, .snapshot = snapshot }, err);
}

jb_status jb_durable_verify(jb_durable *run, jb_run_expect expect, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder objects = { .fd = -1 };
    if (run->record.suspended) { /* the next suspension would remove objects */
        jb_durable_drop(run);
        JB_TRY(jb_durable_open(run, JB_DURABLE_QUEUE, NULL, err));
    }
    JB_TRY(jb_durable_authenticate(run, expect, err));
    if (!run->record.suspended)
        return JB_OK;
    JB_TRY(jb_durable_objects(run, &objects, err));
    JB_TRY_IN(jb_snapshot_walk(&objects, &run->record.snapshot, -1, NULL, NULL, err), err,
              "the snapshot of %s", run->name);
    return JB_OK;
}
