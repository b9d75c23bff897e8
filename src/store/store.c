#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "core/commitment.h"
#include "host/clock.h"
#include "host/fd.h"
#include "keys/secret_file.h"
#include "store/home.h"
#include "store/log.h"
#include "store/sequence.h"

/* Files are opened for each use, since the log may be moved away while a long run lasts. */
struct jb_store {
    jb_arena *arena;
    jb_folder folder;
    jb_notice *notice;
    jb_custody custody;
    jb_boot_id boot;
    bool prepared;
};

static jb_status open_store(jb_arena *arena, bool make, jb_store **out, jb_error *err)
{
    jb_store *store = jb_arena_array(arena, 1, sizeof *store);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_home_open(arena, make, &store->folder, err));
    store->arena = arena;
    *out = store;
    return JB_OK;
}

jb_status jb_store_open(jb_arena *arena, jb_store **out, jb_error *err)
{
    return open_store(arena, true, out, err);
}

jb_status jb_store_find(jb_arena *arena, jb_store **out, jb_error *err)
{
    return open_store(arena, false, out, err);
}

const jb_folder *jb_store_folder(const jb_store *store)
{
    return &store->folder;
}

int jb_store_id_cache(const jb_store *store, int flags)
{
    int fd = -1;
    struct stat info;
    jb_error ignored;
    if (jb_folder_open(&store->folder, "hashes-1", flags, &fd, &info, &ignored) == JB_OK &&
        (info.st_nlink > 1 || (info.st_mode & 077)))
        jb_fd_drop(&fd);
    return fd;
}

void jb_store_on_notice(jb_store *store, jb_notice *notice)
{
    store->notice = notice;
}

void jb_store_drop(jb_store **store)
{
    if (!*store)
        return;
    jb_custody_drop(&(*store)->custody);
    jb_fd_drop(&(*store)->folder.fd);
    *store = NULL;
}

static jb_status lock(jb_store *store, jb_sequence *sequence, jb_error *err)
{
    return jb_sequence_open(&store->folder, JB_SEQUENCE_WRITE, store->notice, sequence, err);
}

/* The sequence is begun before the key is made, so a key without one has lost it. */
static jb_status make_key(jb_store *store, jb_error *err)
{
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_TRY(lock(store, &sequence, err));
    jb_status status = jb_custody_load(store->arena, &store->folder, &store->custody, err);
    if (status != JB_E_NOT_FOUND)
        return status;
    if (sequence.lost)
        JB_TRY(jb_sequence_begin(&sequence, err));
    JB_TRY(jb_secret_create(&store->folder, &store->custody.secret, err));
    jb_sequence_drop(&sequence);
    if (sequence.logged && store->notice)
        store->notice("made a new key, since %s/" JB_KEY_FILE " was gone: earlier runs verify "
                      "once their key is added with `joulebox key trust`",
                      store->folder.path);
    return JB_OK;
}

jb_status jb_store_key(jb_store *store, bool make, jb_public_key *out, jb_error *err)
{
    jb_status status = jb_custody_load(store->arena, &store->folder, &store->custody, err);
    JB_TRY(status == JB_E_NOT_FOUND && make ? make_key(store, err) : status);
    *out = jb_custody_signer(&store->custody)->key;
    return JB_OK;
}

jb_status jb_store_signer(jb_store *store, const jb_signer **out, jb_error *err)
{
    jb_public_key key;
    JB_TRY(jb_store_key(store, false, &key, err));
    *out = jb_custody_signer(&store->custody);
    return JB_OK;
}

jb_custody *jb_store_custody(jb_store *store)
{
    return &store->custody;
}

jb_status jb_store_trust(jb_store *store, const jb_keys *keys, jb_error *err)
{
    jb_keys trusted = { 0 };
    bool changed = false;
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_TRY(lock(store, &sequence, err));
    JB_TRY(jb_trusted_read(store->arena, &store->folder, &trusted, err));
    for (size_t i = 0; i < keys->count; i++)
        changed |= jb_keys_add(store->arena, &trusted, &keys->items[i]);
    return changed ? jb_trusted_write(store->arena, &store->folder, &trusted, err) : JB_OK;
}

jb_status jb_store_set_secret(jb_store *store, const jb_secret_terms *terms, jb_bytes value,
                              jb_error *err)
{
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_TRY(lock(store, &sequence, err));
    return jb_secret_file_write(store->arena, &store->folder, terms, value, err);
}

jb_status jb_store_remove_secret(jb_store *store, const char *name, jb_error *err)
{
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_TRY(lock(store, &sequence, err));
    return jb_secret_file_remove(store->arena, &store->folder, name, err);
}

/* Finds only what is certain to stop an append. */
static jb_status check_room(const jb_log *log, jb_error *err)
{
    struct statfs disk;
    struct rlimit file_size;
    if (fstatfs(log->fd, &disk) == 0 && disk.f_blocks > 0 &&
        (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0)
        errno = ENOSPC;
    else if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur <= log->end)
        errno = EFBIG;
    else
        return JB_OK;
    return jb_folder_fail(log->folder, "append to", JB_LOG_FILE, err);
}

jb_status jb_store_prepare(jb_store *store, jb_error *err)
{
    jb_public_key key;
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    JB_TRY(jb_store_key(store, true, &key, err));
    JB_TRY(jb_sequence_open(&store->folder, JB_SEQUENCE_TRY, NULL, &sequence, err));
    JB_TRY(jb_log_open(&store->folder, true, &log, err));
    JB_TRY(check_room(&log, err));
    JB_TRY(jb_custody_prove(&store->custody, err));
    store->boot = jb_boot_id_now();
    store->prepared = true;
    return JB_OK;
}

/* Told once the lock is given up, since a listener may block. */
typedef struct {
    char torn_file[32];
    bool sequence_lost;
    uint64_t lost_through;
} repairs;

static void tell(const jb_store *store, const repairs *done)
{
    const char *path = store->folder.path;
    if (*done->torn_file)
        store->notice("the run log ended in an unfinished record, which is now in %s/%s", path,
                      done->torn_file);
    if (done->lost_through)
        store->notice("runs up to number %" PRIu64 " are gone from the end of %s/" JB_LOG_FILE
                      ": it was cut or moved, or the power failed",
                      done->lost_through, path);
    if (done->sequence_lost)
        store->notice("%s/" JB_SEQUENCE_FILE " was missing or damaged: sequence numbers jump "
                      "ahead, so that none is used twice",
                      path);
}

static jb_status open_end(jb_store *store, jb_log *log, jb_log_link *last, repairs *done,
                          jb_error *err)
{
    JB_TRY(jb_log_open(&store->folder, true, log, err));
    if (log->torn_bytes) {
        char name[sizeof done->torn_file];
        snprintf(name, sizeof name, "torn-%" PRIu64, jb_now_us());
        JB_TRY(jb_log_set_aside(log, name, err));
        memcpy(done->torn_file, name, sizeof name);
    }
    return jb_log_last_link(log, last, err);
}

/* Gives the record its number. One that damage has made vast must not use up all the rest. */
static jb_status number(jb_store *store, jb_sequence *sequence, uint64_t last_logged,
                        jb_new_record *record, repairs *done, jb_error *err)
{
    uint64_t floor = last_logged <= JB_INTEGER_MAX / 2 ? last_logged : 0;
    done->sequence_lost = sequence->lost;
    if (sequence->logged > last_logged)
        record->lost_through = done->lost_through = sequence->logged;
    return jb_sequence_take(sequence, &store->boot, floor, &record->link.sequence, err);
}

/* `record` comes with the number that was reserved for it, or zero. If a later number has reached
 * the log since, the line gets a new one, so that the numbers of lines always rise. */
static jb_status append(jb_store *store, jb_sealer *seal, void *context, jb_new_record record,
                        repairs *done, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(4 * JB_RECORD_MAX_BYTES);
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    jb_log_link last;
    jb_bytes line = { 0 };
    JB_TRY(lock(store, &sequence, err));
    JB_TRY(open_end(store, &log, &last, done, err));
    uint64_t reserved = record.link.sequence;
    if (sequence.lost || sequence.logged > last.sequence || reserved <= last.sequence)
        JB_TRY(number(store, &sequence, last.sequence, &record, done, err));
    jb_log_place place = { reserved ? reserved : record.link.sequence, last.head };
    JB_TRY(seal(context, jb_custody_signer(&store->custody), place, &record.bundle,
                &record.attestation_id, err));
    record.link.head = jb_chain_extend(last.head, record.attestation_id);
    JB_TRY(jb_record_write(&arena, &record, &line, err));
    JB_TRY(jb_log_append(&log, line, err));
    /* The run is stored. Without the mark, only its removal would go unnoticed. */
    (void)!jb_sequence_mark_logged(&sequence, record.link.sequence, &(jb_error){ 0 });
    return JB_OK;
}

jb_status jb_store_record(jb_store *store, uint64_t sequence, jb_sealer *seal, void *context,
                          const jb_run_details *details, jb_error *err)
{
    if (!store->prepared)
        JB_TRY(jb_store_prepare(store, err));
    repairs done = { 0 };
    jb_new_record record = { .details = details, .link.sequence = sequence };
    jb_status status = append(store, seal, context, record, &done, err);
    if (store->notice)
        tell(store, &done);
    return status;
}

static jb_status reserve(jb_store *store, jb_new_record *record, repairs *done, jb_error *err)
{
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    jb_log_link last;
    JB_TRY(lock(store, &sequence, err));
    JB_TRY(open_end(store, &log, &last, done, err));
    return number(store, &sequence, last.sequence, record, done, err);
}

jb_status jb_store_reserve(jb_store *store, uint64_t *sequence, jb_error *err)
{
    if (!store->prepared)
        JB_TRY(jb_store_prepare(store, err));
    repairs done = { 0 };
    jb_new_record record = { 0 };
    jb_status status = reserve(store, &record, &done, err);
    done.lost_through = 0; /* the append finds that again */
    if (store->notice)
        tell(store, &done);
    *sequence = record.link.sequence;
    return status;
}
