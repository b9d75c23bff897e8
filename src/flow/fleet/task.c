/* One task of a job array, on a node. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "flow/fleet/crew.h"
#include "flow/fleet/files.h"
#include "flow/fleet/slurm.h"
#include "flow/own_key.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/lines.h"
#include "host/replace.h"

typedef struct {
    jb_line_reader items;
    int done_fd;
} task;

static void task_drop(task *t)
{
    jb_line_reader_drop(&t->items);
    jb_fd_drop(&t->items.fd);
    jb_fd_drop(&t->done_fd);
}

static uint64_t number_in(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    uint64_t number = 0;
    return text && jb_decimal(jb_str(text), &number) ? number : otherwise;
}

/* Beside the node's folder, for `key trust`. By a rename, as the node may have several tasks. */
static jb_status publish_key(jb_arena *arena, const char *home, jb_error *err)
{
    jb_public_key key;
    JB_TRY(jb_own_key_learn(arena, &key, err));
    const char *path = jb_arena_format(arena, "%s.pub", home);
    const char *line = jb_arena_format(arena, "%s\n", jb_host_id_of(&key).text);
    JB_TRY(jb_arena_check(arena, err));
    char known[sizeof(jb_host_id)];
    if (jb_file_peek(AT_FDCWD, path, known, sizeof known) && strcmp(known, line) == 0)
        return JB_OK;
    if (!jb_file_replace(AT_FDCWD, path, jb_str(line), 0644))
        return jb_fail_errno(err, "cannot write %.300s", path);
    return JB_OK;
}

jb_status jb_task_settle(jb_arena *arena, char *const words[JB_TASK_WORDS], jb_error *err)
{
    const char *node = getenv("SLURMD_NODENAME");
    if (!node || !*node || *node == '.' || strchr(node, '/') ||
        number_in("SLURM_ARRAY_TASK_ID", UINT64_MAX) == UINT64_MAX)
        return jb_fail(err, JB_E_DENIED, "this is for the tasks of `fleet run --engine slurm`");
    const char *home = jb_path_join(arena, words[JB_TASK_NODES], node);
    if (setenv("JOULEBOX_HOME", home, 1) < 0)
        return jb_fail_errno(err, "cannot set JOULEBOX_HOME");
    return publish_key(arena, home, err);
}

static jb_status next(void *context, jb_arena *arena, jb_fleet_item *out, jb_error *err)
{
    task *t = context;
    jb_bytes line = { 0 };
    jb_bytes text = { 0 };
    *out = (jb_fleet_item){ 0 };
    JB_TRY_IN(jb_line_next(&t->items, &line, err), err, "the task's items");
    if (!line.data)
        return JB_OK;
    if (t->items.torn || !jb_numbered_read(line, &out->number, &text))
        return jb_fail(err, JB_E_MALFORMED, "the task's items are damaged");
    out->text = jb_arena_text(arena, text);
    return jb_arena_check(arena, err);
}

static jb_status finished(void *context, jb_fleet_item item, const jb_job_result *result,
                          jb_error *err)
{
    const task *t = context;
    /* A network file system sends what was written when any descriptor of the file is closed. */
    if (!jb_numbered_write(t->done_fd, item.number, result->bundle, &(uint64_t){ 0 }) ||
        close(dup(t->done_fd)) < 0)
        return jb_fail_errno(err, "cannot write its result");
    return JB_OK;
}

jb_status jb_task_run(jb_arena *arena, char *const words[JB_TASK_WORDS], jb_request *request,
                      int cancel_fd, jb_error *err)
{
    static const size_t hidden[] = { JB_TASK_FLEET, JB_TASK_STATE, JB_TASK_NODES };
    for (size_t i = 0; i < JB_COUNT(hidden); i++)
        jb_strings_add(arena, &request->hidden, words[hidden[i]]);
    jb_fleet_terms terms;
    JB_TRY(jb_fleet_terms_make(arena, request, &terms, err));
    if (strcmp(jb_id_format(terms.id).text, words[JB_TASK_TERMS_ID]) != 0 ||
        !jb_id_parse(jb_str(words[JB_TASK_SALT]), &terms.salt))
        return jb_fail(err, JB_E_DENIED,
                       "the options mean other grants, another image or another working directory "
                       "here than on the coordinator: use paths that both have, a pinned image, or "
                       "an exact --grants file");
    const char *name = getenv("SLURM_ARRAY_TASK_ID");
    JB_AUTO(jb_fd_drop) int round = open(words[JB_TASK_ROUND], O_PATH | O_DIRECTORY | O_CLOEXEC);
    JB_AUTO(task_drop) task t = { { .fd = -1, .max_bytes = JB_FLEET_ITEM_MAX_BYTES + 32 }, -1 };
    if (round >= 0)
        t.done_fd =
            openat(round, jb_arena_format(arena, "%s.done", name), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (t.done_fd < 0)
        return jb_fail_errno(err, "cannot open the task in %.300s", words[JB_TASK_ROUND]);
    JB_TRY(jb_plain_open(round, jb_arena_format(arena, "%s.items", name), &t.items.fd, err));
    jb_crew crew = {
        .terms = &terms,
        .front = &(jb_fleet_front){ .cancel_fd = cancel_fd },
        .jobs = jb_min(jb_max(1, number_in("SLURM_CPUS_PER_TASK", 1)), jb_crew_most_jobs()),
        .scratch_fd = round,
        .output_fd = round,
        .name = name,
        .context = &t,
        .next = next,
        .finished = finished,
    };
    return jb_crew_run(&crew, err);
}
