#include "supervisor/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "base/path.h"
#include "core/journal.h"
#include "host/clock.h"
#include "host/file.h"
#include "supervisor/wasm.h"

/* Writes end at multiples of this, so that the page cache can take them in large folios. */
enum { STRIDE_BYTES = JB_WASM_BLOCK_BYTES };

struct jb_recorder {
    const char *path, *folder_path;
    int folder, file;
    const char *draft; /* the file's name before it takes its own */
    bool drafted;
    jb_journal_entry start, end;

    int exchange;
    uint64_t ring_at;
    /* Only the kernel touches this: a load would fault if the engine shortened the file. */
    jb_wasm_ring *ring;
    pthread_t thread;
    bool running;
    atomic_bool stopping, failed;

    /* The thread's, while it runs. */
    uint32_t taken;
    uint64_t stored_bytes, sent_bytes;
    jb_error err;
    jb_id hash; /* of the last entry */
    size_t held_bytes;
    uint8_t held[STRIDE_BYTES + JB_WASM_BLOCK_BYTES];
};

jb_status jb_recorder_admits(const jb_plan *plan, jb_error *err)
{
    if (!plan->wasm)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a native program cannot be journalled, since it can read clocks and "
                       "randomness without a call: drop --journal, or build it as a WASI preview 1 "
                       "module");
    if (plan->wasm->flags & JB_WASM_COMPONENT)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a component cannot be journalled, since WASI 0.2 is served by Wasmtime "
                       "itself: drop --journal, or build it as a WASI preview 1 module");
    return JB_OK;
}

/* Finds now what would keep the journal from its name after the run. */
static jb_status check_name(const jb_recorder *r, jb_error *err)
{
    struct stat file;
    struct stat folder;
    if (lstat(r->path, &file) < 0)
        return errno == ENOENT ? JB_OK : jb_fail_errno(err, "cannot be written");
    if (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode))
        return jb_fail(err, JB_E_MALFORMED, "is not a regular file: name one");
    uid_t user = geteuid();
    if (user != 0 && user != file.st_uid && stat(r->folder_path, &folder) == 0 &&
        user != folder.st_uid && (folder.st_mode & S_ISVTX))
        return jb_fail(err, JB_E_DENIED, "is another user's, and cannot be replaced: name another");
    return JB_OK;
}

static jb_status create(jb_arena *arena, const jb_admitted *admitted, jb_recorder *r, jb_error *err)
{
    JB_TRY(check_name(r, err));
    if (strcmp(r->path, admitted->image) == 0)
        return jb_fail(err, JB_E_MALFORMED, "is the module itself: name another file");
    r->folder = jb_open_exact(AT_FDCWD, r->folder_path, O_PATH | O_DIRECTORY);
    if (r->folder >= 0)
        r->file = openat(r->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (r->file < 0 && errno == EOPNOTSUPP) {
        if (jb_storage_modes(&admitted->storage, jb_path_join(arena, r->folder_path, r->draft)))
            return jb_fail(err, JB_E_DENIED,
                           "its file system has no unnamed files, so the unit could reach it: name "
                           "a file in a folder that is not granted");
        r->file = openat(r->folder, r->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
        r->drafted = r->file >= 0;
    }
    return r->file < 0 ? jb_fail_errno(err, "cannot be written") : JB_OK;
}

jb_status jb_recorder_open(jb_arena *arena, const jb_plan *plan, const char *path,
                           jb_recorder **out, jb_error *err)
{
    jb_recorder *r = *out = jb_arena_array(arena, 1, sizeof *r);
    if (!r)
        return jb_arena_check(arena, err);
    r->path = path;
    r->folder_path = jb_path_parent(arena, path);
    r->draft = jb_arena_format(arena, ".joulebox-%d-%" PRIx64, getpid(), jb_steady_us());
    r->folder = r->file = -1;
    r->start.kind = JB_JOURNAL_START;
    JB_TRY(jb_id_of_json(arena, jb_unit_json(arena, &plan->admitted->unit), &r->start.id, err));
    JB_TRY_IN(create(arena, plan->admitted, r, err), err, "--journal %.200s", path);
    plan->wasm->recorder = r;
    return JB_OK;
}

/* Writes the chained entries that are held, as far as a multiple of `stride` in the file. */
static jb_status store(jb_recorder *r, size_t stride, jb_error *err)
{
    uint64_t end = r->stored_bytes + r->held_bytes;
    size_t len = jb_left(r->held_bytes, end % stride);
    if (end > JB_JOURNAL_MAX_GIB * JB_GIB)
        return jb_fail(err, JB_E_DENIED, "it grew past %d GiB, the most for a journal",
                       JB_JOURNAL_MAX_GIB);
    if (!jb_fd_write(r->file, jb_bytes_of(r->held, len)))
        return jb_fail_errno(err, "cannot be written");
    r->stored_bytes += len;
    r->held_bytes -= len;
    memmove(r->held, r->held + len, r->held_bytes);
    /* The disk works meanwhile, so that little is left to wait for at the end. */
    if (r->stored_bytes - r->sent_bytes >= 4 * JB_MIB) {
        sync_file_range(r->file, (off_t)r->sent_bytes, (off_t)(4 * JB_MIB), SYNC_FILE_RANGE_WRITE);
        r->sent_bytes += 4 * JB_MIB;
    }
    return JB_OK;
}

static jb_status store_own(jb_recorder *r, const jb_journal_entry *entry, jb_error *err)
{
    size_t len = jb_journal_encode(entry, r->held + r->held_bytes);
    r->hash = jb_journal_link(r->hash, r->held + r->held_bytes, len);
    r->held_bytes += len;
    return store(r, 1, err);
}

static jb_status ring_broken(jb_error *err)
{
    return jb_fail(err, JB_E_MALFORMED, "the engine handed over something that is no entry");
}

static bool copy_out(const jb_recorder *r, size_t offset, void *out, size_t len)
{
    return pread(r->exchange, out, len, (off_t)(r->ring_at + offset)) == (ssize_t)len;
}

static jb_status store_block(jb_recorder *r, uint32_t len, jb_error *err)
{
    uint8_t *block = r->held + r->held_bytes;
    size_t index = r->taken % JB_WASM_BLOCKS;
    if (!len || len > JB_WASM_BLOCK_BYTES ||
        !copy_out(r, offsetof(jb_wasm_ring, blocks) + index * JB_WASM_BLOCK_BYTES, block, len))
        return ring_broken(err);
    for (jb_reader entries = { { block, len } }; entries.rest.len;) {
        size_t before = entries.rest.len;
        jb_journal_entry entry;
        if (jb_journal_decode(&entries, &entry, err) != JB_OK || entry.kind == JB_JOURNAL_START ||
            entry.kind == JB_JOURNAL_END)
            return ring_broken(err);
        r->hash = jb_journal_link(r->hash, block + len - before, before - entries.rest.len);
    }
    r->held_bytes += len;
    return store(r, STRIDE_BYTES, err);
}

/* The timeout covers a request to stop that comes just before the wait. */
static bool await_block(const jb_recorder *r, bool patient)
{
    struct timespec most = { 0, patient ? 100000000 : 0 };
    return syscall(SYS_futex, &r->ring->filled, FUTEX_WAIT, r->taken, &most) < 0 &&
           errno != ETIMEDOUT && errno != EINTR;
}

static jb_status take_block(jb_recorder *r, jb_error *err)
{
    uint32_t len = 0;
    size_t offset = offsetof(jb_wasm_ring, block_bytes) + r->taken % JB_WASM_BLOCKS * sizeof len;
    JB_TRY(copy_out(r, offset, &len, sizeof len) ? store_block(r, len, err) : ring_broken(err));
    r->taken++;
    syscall(SYS_futex, &r->ring->taken, FUTEX_WAKE_OP, 1, 0L, &r->ring->taken,
            FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
    return JB_OK;
}

/* The engine is gone, perhaps killed with a block half full. */
static jb_status take_rest(jb_recorder *r, jb_error *err)
{
    for (int i = 0; i < JB_WASM_BLOCKS && await_block(r, false); i++)
        JB_TRY(take_block(r, err));
    uint64_t latest = 0;
    if (!copy_out(r, offsetof(jb_wasm_ring, latest), &latest, sizeof latest))
        return ring_broken(err);
    if (latest && latest >> 32 == r->taken)
        JB_TRY(store_block(r, (uint32_t)latest, err));
    JB_TRY(store_own(r, &r->end, err));
    return fdatasync(r->file) < 0 ? jb_fail_errno(err, "cannot be written") : JB_OK;
}

static jb_status record(jb_recorder *r, jb_error *err)
{
    r->hash = jb_journal_begin(r->held);
    r->held_bytes = JB_JOURNAL_TAG_BYTES;
    JB_TRY(store_own(r, &r->start, err));
    while (!r->stopping)
        if (await_block(r, true))
            JB_TRY(take_block(r, err));
    return r->end.kind == JB_JOURNAL_END ? take_rest(r, err) : JB_OK;
}

static void *attend(void *context)
{
    jb_recorder *r = context;
    r->failed = record(r, &r->err) != JB_OK;
    return NULL;
}

jb_status jb_recorder_start(jb_recorder *r, int exchange, uint64_t ring_at, jb_error *err)
{
    r->exchange = exchange;
    r->ring_at = ring_at;
    /* The thread inherits this. A limit on files' size is then an error, and no signal. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    void *ring = ftruncate(exchange, (off_t)(ring_at + sizeof *r->ring)) < 0
                     ? MAP_FAILED
                     : mmap(NULL, sizeof *r->ring, PROT_READ | PROT_WRITE, MAP_SHARED, exchange,
                            (off_t)ring_at);
    r->ring = ring == MAP_FAILED ? NULL : ring;
    int failure = r->ring ? pthread_create(&r->thread, NULL, attend, r) : errno;
    r->running = !failure;
    if (failure)
        sigaddset(&before, SIGXFSZ); /* it may be pending */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? jb_fail_errno(err, "cannot begin the journal") : JB_OK;
}

bool jb_recorder_failed(const jb_recorder *r)
{
    return r && r->failed;
}

void jb_recorder_stop(jb_recorder *r)
{
    if (!r || !r->running)
        return;
    r->stopping = true;
    syscall(SYS_futex, &r->ring->filled, FUTEX_WAKE, 1);
    pthread_join(r->thread, NULL);
    r->running = false;
}

/* The unit may have moved the folder, or put a link in the place of it or of the file. */
static jb_status give_name(jb_recorder *r, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int folder = jb_open_exact(AT_FDCWD, r->folder_path, O_PATH | O_DIRECTORY);
    r->drafted = r->drafted || linkat(AT_FDCWD, jb_fd_link(r->file).text, r->folder, r->draft,
                                      AT_SYMLINK_FOLLOW) == 0;
    if (folder < 0 || !r->drafted ||
        renameat(r->folder, r->draft, folder, jb_path_name(r->path)) < 0)
        return jb_fail_errno(err, "cannot be put in its place");
    r->drafted = false;
    return JB_OK;
}

void jb_recorder_finish(jb_recorder *r, jb_run *run)
{
    if (!r)
        return;
    r->end = (jb_journal_entry){ .kind = JB_JOURNAL_END,
                                 .fuel = run->fuel,
                                 .output_bytes = { run->output_bytes[0], run->output_bytes[1] } };
    jb_recorder_stop(r);
    run->journalled = !r->failed && give_name(r, &r->err) == JB_OK;
    run->journal_root = r->hash;
    if (!run->journalled) {
        jb_error_prefix(&r->err, "--journal %.200s", r->path);
        run->journal_fault = r->err.text;
    }
}

void jb_recorder_drop(jb_recorder **recorder)
{
    jb_recorder *r = *recorder;
    if (!r)
        return;
    jb_recorder_stop(r);
    if (r->drafted)
        unlinkat(r->folder, r->draft, 0);
    if (r->ring)
        munmap(r->ring, sizeof *r->ring);
    jb_fd_drop(&r->file);
    jb_fd_drop(&r->folder);
    *recorder = NULL;
}
