#include "flow/build.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "flow/own_key.h"
#include "flow/results.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "store/ledger.h"
#include "store/rotation.h"

/* The rest of a receipt is for its intent, outputs and sums. */
#define BUNDLES_MAX_BYTES (JB_BUILD_MAX_BYTES - 16 * JB_MIB)

static jb_status prepare_store(jb_builder *builder, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_store_open(builder->arena, &store, err));
    JB_TRY(jb_key_lock(jb_store_folder(store), LOCK_SH, builder->spec->notice, &builder->key_lock,
                       err));
    builder->key_locked = true;
    JB_TRY(jb_own_key_learn(builder->arena, &builder->build.key, err));
    JB_AUTO(jb_log_drop) jb_log ledger = { .fd = -1 };
    return jb_log_open_named(jb_store_folder(store), JB_LEDGER_FILE, true, &ledger, err);
}

static jb_status hold_workspace(jb_builder *builder, jb_error *err)
{
    const jb_builder_spec *spec = builder->spec;
    if (jb_grants_tier(&spec->request->grants, NULL) == JB_S0)
        return jb_fail(err, JB_E_DENIED, "tier S0 has no " JB_WORKSPACE ": use S1 or above");
    for (size_t i = 0; i < spec->request->mounts.count; i++)
        if (jb_path_within(spec->request->mounts.items[i].at, JB_WORKSPACE))
            return jb_fail(err, JB_E_DENIED,
                           "a --mount would hide part of it: mount that elsewhere");
    if (!jb_utf8_valid(jb_str(spec->workspace)))
        return jb_fail(err, JB_E_DENIED, "its path is not UTF-8: rename it");
    /* Before the host is looked at, so that nothing is learnt of what a denied folder holds. */
    JB_TRY(jb_storage_compile(builder->arena, &spec->request->grants, &builder->storage, err));
    if (jb_storage_carve_at(&builder->storage, spec->workspace, JB_READ))
        return jb_fail(err, JB_E_DENIED, "it is denied: narrow the --deny, or use another folder");
    builder->workspace_fd = jb_open_exact(AT_FDCWD, spec->workspace, O_RDONLY | O_DIRECTORY);
    if (builder->workspace_fd < 0 && errno == ELOOP)
        return jb_fail(err, JB_E_DENIED, "its path leads through a link: name the folder itself");
    if (builder->workspace_fd < 0)
        return jb_fail_errno(err, "cannot be opened");
    /* Some network file systems have no locks for folders. The ids are true without one. */
    if (flock(builder->workspace_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return jb_fail(err, JB_E_DENIED, "another build is using it: wait for that, or use a copy");
    return JB_OK;
}

/* A digest would give away a file that the steps may not read. */
static jb_status check_outputs(const jb_builder *builder, jb_error *err)
{
    const jb_strings *outputs = &builder->spec->file->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        const char *path =
            jb_path_join(builder->arena, builder->spec->workspace, outputs->items[i]);
        JB_TRY(jb_arena_check(builder->arena, err));
        if (jb_storage_carve_at(&builder->storage, path, JB_READ))
            return jb_fail(err, JB_E_DENIED, "the output %.300s is denied, so no step can make it",
                           outputs->items[i]);
    }
    return JB_OK;
}

/* Steps find the workspace by its path, and its last id is taken through the descriptor. */
static jb_status check_in_place(const jb_builder *builder, jb_error *err)
{
    struct stat held;
    struct stat named;
    JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, builder->spec->workspace, O_PATH);
    if (fd < 0 || fstat(fd, &named) < 0 || fstat(builder->workspace_fd, &held) < 0 ||
        named.st_dev != held.st_dev || named.st_ino != held.st_ino)
        return jb_fail(err, JB_E_DENIED, "the workspace was moved, removed or replaced");
    return JB_OK;
}

/* Zero is no limit. False when nothing is left. */
static bool lower(uint64_t *limit, uint64_t most, uint64_t used)
{
    if (most && (!*limit || *limit > jb_left(most, used)))
        *limit = jb_left(most, used);
    return !most || used < most;
}

/* A ceiling bounds a whole call, so a thousand steps do not get a thousand times as much. */
static jb_status share_ceiling(const jb_builder *builder, jb_grants *grants, jb_error *err)
{
    const jb_grants *most = builder->spec->request->ceiling;
    uint64_t wall_ms = (jb_steady_us() - builder->began_us) / 1000;
    if (!lower(&grants->compute.wall_time_ms, most->compute.wall_time_ms, wall_ms) ||
        !lower(&grants->compute.cpu_time_ms, most->compute.cpu_time_ms, builder->cpu_us / 1000) ||
        !lower(&grants->compute.energy_budget_uj, most->compute.energy_budget_uj,
               builder->charged_uj))
        return jb_fail(err, JB_E_DENIED,
                       "the earlier steps used all the time or energy that one call may have");
    return JB_OK;
}

static void count_use(jb_builder *builder, const jb_job_result *result)
{
    const jb_json *cpu_us = jb_json_get(jb_json_get(result->report, "usage"), "cpu_us");
    builder->cpu_us += cpu_us ? (uint64_t)cpu_us->integer : 0;
    builder->charged_uj += result->charged_uj;
}

/* The workspace is one of the unit's inputs, so the step's own attestation vouches for its id. */
static const jb_job_result *run_job(const jb_builder *builder, size_t index,
                                    const jb_grants *grants)
{
    const jb_builder_spec *spec = builder->spec;
    jb_request request = *spec->request;
    request.grants = *grants;
    request.argv = spec->file->steps[index].argv;
    request.program_apart = true; /* or naming a file as a step would be a way to read it */
    request.workspace = spec->workspace;
    jb_job_spec job = { .request = &request,
                        .workspace = spec->workspace,
                        .workspace_resolved = true,
                        .out = spec->out,
                        .err = spec->err };
    return builder->arena->failed ? NULL : jb_job_run(builder->arena, &job, spec->cancel_fd);
}

static jb_status job_failure(const jb_builder *builder, const jb_job_result *result, jb_error *err)
{
    /* Under a ceiling, a step's link must not be a way to learn what the host has at a path. */
    if (builder->spec->request->ceiling &&
        (result->status == JB_E_NOT_FOUND || result->status == JB_E_NOT_RUNNABLE))
        return jb_fail(err, JB_E_NOT_FOUND,
                       "its program is not installed, not granted or not executable");
    *err = result->error;
    return result->status;
}

static jb_status run_step(jb_builder *builder, size_t index, const jb_expect *expect, size_t *room,
                          jb_error *err)
{
    const jb_builder_spec *spec = builder->spec;
    if (poll(&(struct pollfd){ spec->cancel_fd, POLLIN, 0 }, 1, 0) == 1)
        return jb_fail(err, JB_E_DENIED, "cancelled before it started");
    JB_TRY(check_in_place(builder, err));
    jb_grants grants = spec->request->grants;
    if (index > 0 && spec->request->ceiling)
        JB_TRY(share_ceiling(builder, &grants, err));
    spec->on_step(spec->context, index, NULL);
    const jb_job_result *result = run_job(builder, index, &grants);
    if (!result)
        return jb_fail(err, JB_E_SYSTEM, "out of memory");
    spec->on_step(spec->context, index, result);
    if (result->status != JB_OK)
        return job_failure(builder, result, err);
    count_use(builder, result);
    if (result->bundle.len > *room)
        return jb_fail(err, JB_E_DENIED, "it ran, but the steps' bundles have outgrown %d MiB",
                       (int)(BUNDLES_MAX_BYTES / JB_MIB));
    *room -= result->bundle.len;
    JB_TRY_IN(jb_build_add_step(builder->arena, &builder->build, spec->file->steps[index].name,
                                jb_json_get(result->report, "bundle"), expect, err),
              err, "it ran, but its evidence is invalid");
    return JB_OK;
}

static void stop(jb_builder *builder, const jb_error *why)
{
    if (!builder->build.stopped)
        builder->build.stopped = jb_text_printable_in(builder->arena, why->text);
}

jb_status jb_builder_run(jb_builder *builder, jb_error *err)
{
    const jb_builder_spec *spec = builder->spec;
    jb_build *build = &builder->build;
    *build = (jb_build){ .intent = spec->file->intent, .planned_steps = spec->file->count };
    JB_TRY_IN(hold_workspace(builder, err), err, "the workspace %.300s", spec->workspace);
    JB_TRY(check_outputs(builder, err));
    JB_TRY(prepare_store(builder, err));
    jb_expect expect = {
        .keys = &build->key,
        .key_count = 1,
        .challenge = spec->request->challenged ? spec->request->challenge : NULL,
    };
    builder->began_us = jb_steady_us();
    size_t room = BUNDLES_MAX_BYTES;
    for (size_t i = 0; i < spec->file->count && (i == 0 || jb_build_completed(build)); i++) {
        if (run_step(builder, i, &expect, &room, err) == JB_OK)
            continue;
        jb_error_prefix(err, "step %zu", i + 1);
        if (i == 0)
            return err->status;
        stop(builder, err);
    }
    return JB_OK;
}

jb_status jb_builder_record(jb_builder *builder, jb_error *err)
{
    if (check_in_place(builder, err) != JB_OK || jb_results_hash(builder, err) != JB_OK)
        stop(builder, err);
    jb_public_key key;
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_store_open(builder->arena, &store, err));
    JB_TRY(jb_store_key(store, false, &key, err));
    if (memcmp(&key, &builder->build.key, sizeof key) != 0)
        return jb_fail(err, JB_E_DENIED, "this host's key was replaced during the build");
    return jb_ledger_append(builder->arena, store, builder->spec->notice, &builder->build, err);
}

void jb_builder_drop(jb_builder *builder)
{
    jb_fd_drop(&builder->workspace_fd);
    if (builder->key_locked)
        jb_fd_drop(&builder->key_lock);
}
