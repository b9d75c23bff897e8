#include "flow/fleet/slurm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>

#include "base/path.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "flow/fleet/files.h"
#include "flow/fleet/slurm_tools.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

enum {
    MAX_TASKS = 1000, /* Slurm's default MaxArraySize allows it */
    USUAL_BATCH = 16,
    FRUITLESS_ROUNDS = 3,
    FIRST_PAUSE_MS = 200,
    LONGEST_PAUSE_MS = 10000,
    PATIENCE_S = 300, /* with a controller that does not answer */
};

typedef struct {
    jb_book *book;
    const char *name;
    int fd;
    uint64_t offsets[MAX_TASKS]; /* what has been taken of each T.done */
    char last_words[400];        /* of a task that failed */
} array;

static void array_drop(array *a)
{
    jb_fd_drop(&a->fd);
}

static jb_stream_name task_file(size_t task, const char *kind)
{
    jb_stream_name name;
    snprintf(name.text, sizeof name.text, "%zu.%s", task, kind);
    return name;
}

static jb_status collect(array *a, jb_error *err)
{
    for (size_t task = 0; task < MAX_TASKS; task++) {
        JB_AUTO(jb_fd_drop) int fd = -1;
        jb_status status = jb_plain_open(a->fd, task_file(task, "done").text, &fd, err);
        if (status != JB_OK)
            return status == JB_E_NOT_FOUND ? JB_OK : status;
        JB_TRY(jb_book_collect(a->book, fd, &a->offsets[task], a->fd, err));
    }
    return JB_OK;
}

static void read_last_words(array *a)
{
    for (size_t task = 0; task < MAX_TASKS && !*a->last_words; task++)
        jb_file_peek(a->fd, task_file(task, "log").text, a->last_words, sizeof a->last_words);
    a->last_words[strcspn(a->last_words, "\n")] = '\0';
}

/* The folder stays, so that the next command takes what the tasks had finished. */
static jb_status abandon(const array *a, jb_error *err)
{
    jb_error why;
    if (jb_slurm_cancel(a->name, &why) != JB_OK)
        jb_error_append(err, "the Slurm job %s may still be running, since %.400s", a->name,
                        why.text);
    return err->status;
}

static jb_status lose_sight(array *a, jb_error *err)
{
    jb_error why;
    jb_error_prefix(err, "the Slurm job %s may still be running", a->name);
    if (collect(a, &why) != JB_OK)
        return err->status;
    return jb_error_append(err, "to go on without it, remove %.300s/" JB_FLEET_WORK_FOLDER "/%s",
                           a->book->path, a->name);
}

/* Results are taken after the question, so that none comes too late for an array that is over. */
static jb_status follow(array *a, jb_error *err)
{
    const jb_fleet_front *front = a->book->front;
    uint64_t began_us = jb_steady_us();
    uint64_t heard_us = began_us;
    for (bool live = true; live;) {
        jb_status asked = jb_slurm_is_live(a->name, &live, err);
        uint64_t now_us = jb_steady_us();
        heard_us = asked == JB_OK ? now_us : heard_us;
        if (asked == JB_E_UNSUPPORTED || now_us - heard_us > PATIENCE_S * UINT64_C(1000000))
            return lose_sight(a, err);
        if (collect(a, err) != JB_OK || jb_fleet_may_go_on(front, err) != JB_OK)
            return abandon(a, err);
        front->progress(front->context, "running", a->book->finished, a->book->roll.count);
        uint64_t pause_ms = jb_min(FIRST_PAUSE_MS + (now_us - began_us) / 16000, LONGEST_PAUSE_MS);
        poll(&(struct pollfd){ front->cancel_fd, POLLIN, 0 }, 1, live ? (int)pause_ms : 0);
    }
    read_last_words(a);
    jb_subfolder_remove(a->book->work_fd, a->name);
    return JB_OK;
}

jb_status jb_slurm_adopt(jb_book *book, jb_error *err)
{
    jb_strings names = { 0 };
    JB_TRY(jb_subfolder_list(book->arena, book->work_fd, JB_FLEET_ROUND_PREFIX, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        JB_AUTO(array_drop) array a = { book, names.items[i], .fd = -1 };
        JB_TRY(jb_subfolder_open(book->work_fd, a.name, 0700, &a.fd, err));
        book->front->say(book->front->context,
                         jb_arena_format(book->arena, "taking up the Slurm job %s", a.name));
        JB_TRY(follow(&a, err));
    }
    return JB_OK;
}

/* T.done is made here, so that no cache of a network file system remembers it as missing. */
static jb_status write_task(const array *a, size_t task, uint64_t batch, uint64_t *last,
                            jb_error *err)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    JB_AUTO(jb_fd_drop) int items = openat(a->fd, task_file(task, "items").text, flags, 0600);
    JB_AUTO(jb_fd_drop) int done = openat(a->fd, task_file(task, "done").text, flags, 0600);
    bool written = items >= 0 && done >= 0;
    for (uint64_t i = 0; written && i < batch; i++) {
        JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
        jb_fleet_item item;
        JB_TRY(jb_roll_next(&arena, &a->book->roll, *last, &item, err));
        if (!item.number)
            break;
        *last = item.number;
        written = jb_numbered_write(items, item.number, jb_str(item.text), &(uint64_t){ 0 });
    }
    if (!written || close(jb_fd_take(&items)) < 0)
        return jb_fail_errno(err, "cannot write a task in %.300s", a->book->path);
    return JB_OK;
}

static void add_word(jb_buffer *script, const char *word)
{
    jb_buffer_add_text(script, " '");
    for (; *word; word++)
        jb_buffer_add(script, *word == '\'' ? jb_str("'\\''") : jb_bytes_of(word, 1));
    jb_buffer_add_byte(script, '\'');
}

/* The command and its grants travel through Slurm, and never through the shared folder. No item is
 * in the script. */
static jb_status write_script(const array *a, const jb_slurm_spec *spec, jb_bytes *out,
                              jb_error *err)
{
    const jb_book *book = a->book;
    char self[PATH_MAX];
    JB_AUTO(jb_fd_drop) int self_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (self_fd < 0 || !jb_fd_path(self_fd, self, sizeof self))
        return jb_fail_errno(err, "cannot find this program's path");
    jb_id_text ids[] = { jb_id_format(book->terms.id), jb_id_format(book->terms.salt) };
    const char *words[JB_TASK_WORDS] = {
        [JB_TASK_FLEET] = book->path,
        [JB_TASK_ROUND] =
            jb_arena_format(book->arena, "%s/" JB_FLEET_WORK_FOLDER "/%s", book->path, a->name),
        [JB_TASK_TERMS_ID] = ids[0].text,
        [JB_TASK_SALT] = ids[1].text,
        [JB_TASK_STATE] = book->state,
        [JB_TASK_NODES] = spec->nodes
                              ? spec->nodes
                              : jb_path_join(book->arena, book->state, JB_FLEET_NODES_FOLDER),
    };
    jb_buffer script = jb_buffer_in(book->arena);
    jb_buffer_add_text(&script, "#!/bin/sh\nexec >");
    add_word(&script, words[JB_TASK_ROUND]);
    jb_buffer_add_text(&script, "/\"$SLURM_ARRAY_TASK_ID\".log 2>&1\nexec");
    add_word(&script, self);
    jb_buffer_add_text(&script, " fleet " JB_FLEET_TASK_COMMAND);
    for (size_t i = 0; i < JB_TASK_WORDS; i++)
        add_word(&script, words[i]);
    for (size_t i = 0; i < spec->run_words.count; i++)
        add_word(&script, spec->run_words.items[i]);
    jb_buffer_add_byte(&script, '\n');
    return jb_buffer_finish(&script, out, err);
}

static jb_status submit(const array *a, const jb_slurm_spec *spec, jb_error *err)
{
    jb_arena *arena = a->book->arena;
    uint64_t left = a->book->roll.count - a->book->finished;
    uint64_t batch = jb_max(spec->batch ? spec->batch : USUAL_BATCH, (left - 1) / MAX_TASKS + 1);
    size_t last_task = (left - 1) / batch;
    uint64_t last_item = 0;
    for (size_t task = 0; task <= last_task; task++)
        JB_TRY(write_task(a, task, batch, &last_item, err));
    jb_bytes script = { 0 };
    JB_TRY(write_script(a, spec, &script, err));
    jb_strings options = { 0 };
    jb_strings_add(arena, &options, "--output=/dev/null");
    jb_strings_add_all(arena, &options, &spec->sbatch);
    /* A task that Slurm started again would redo its items, and perhaps beside its first self. */
    jb_strings_add(arena, &options, "--no-requeue");
    const char *limit = spec->at_once ? jb_arena_format(arena, "%%%" PRIu64, spec->at_once) : "";
    jb_strings_add(arena, &options, jb_arena_format(arena, "--array=0-%zu%s", last_task, limit));
    JB_TRY(jb_arena_check(arena, err));
    return jb_slurm_submit(a->name, &options, script, err);
}

static jb_status run_round(array *a, const jb_slurm_spec *spec, jb_error *err)
{
    jb_book *book = a->book;
    uint8_t tag[8];
    if (getrandom(tag, sizeof tag, 0) != sizeof tag)
        return jb_fail_errno(err, "cannot draw a name");
    a->name = jb_arena_format(book->arena, JB_FLEET_ROUND_PREFIX "%s",
                              jb_hex(book->arena, jb_bytes_of(tag, sizeof tag)));
    JB_TRY(jb_subfolder_open(book->work_fd, a->name, 0700, &a->fd, err));
    if (submit(a, spec, err) == JB_OK)
        return follow(a, err);
    /* If the array was taken after all, its tasks now find nothing to do. */
    jb_subfolder_remove(book->work_fd, a->name);
    return err->status;
}

jb_status jb_slurm_run(jb_book *book, const jb_slurm_spec *spec, jb_error *err)
{
    for (unsigned fruitless = 0; book->finished < book->roll.count;) {
        JB_AUTO(array_drop) array a = { book, .fd = -1 };
        uint64_t before = book->finished;
        JB_TRY(run_round(&a, spec, err));
        fruitless = book->finished > before ? 0 : fruitless + 1;
        uint64_t left = book->roll.count - book->finished;
        if (fruitless == FRUITLESS_ROUNDS)
            return jb_fail(
                err, JB_E_DENIED, "%d job arrays in a row finished no item: %s", FRUITLESS_ROUNDS,
                *a.last_words ? a.last_words
                              : "see `sacct`, and that the nodes share the --out folder");
        if (left)
            book->front->say(book->front->context,
                             jb_arena_format(book->arena,
                                             "submitting again the %" PRIu64
                                             " item%s that Slurm's tasks left unfinished",
                                             left, left == 1 ? "" : "s"));
    }
    return JB_OK;
}
