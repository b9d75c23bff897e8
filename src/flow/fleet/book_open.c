/* Makes a fleet's folder, or finds the same job in it. */
#include <fcntl.h>
#include <sys/random.h>

#include "base/path.h"
#include "codec/json_shape.h"
#include "flow/fleet/book.h"
#include "flow/fleet/files.h"
#include "flow/own_key.h"
#include "host/fd.h"
#include "host/listing.h"
#include "store/store.h"

#define JOB_FORMAT "joulebox.fleet-job/1"

static jb_status load_keys(jb_book *book, jb_error *err)
{
    jb_public_key own;
    jb_strings folders = { 0 };
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_own_key_learn(book->arena, &own, err));
    jb_keys_add(book->arena, &book->trusted, &own);
    JB_TRY(jb_store_folders(book->arena, &folders, err));
    book->state = folders.items[0];
    JB_TRY(jb_store_open(book->arena, &store, err));
    return jb_trusted_read(book->arena, jb_store_folder(store), &book->trusted, err);
}

/* Units never see the folder, so a grant inside it could only disappoint. */
static jb_status check_apart(const jb_book *book, jb_error *err)
{
    const jb_request *request = book->terms.request;
    jb_storage storage;
    JB_TRY(jb_storage_compile(book->arena, &request->grants, &storage, err));
    const char *inside = jb_path_within(request->cwd, book->path) ? request->cwd : NULL;
    for (size_t i = 0; i < storage.count; i++)
        if (jb_path_within(storage.rules[i].path, book->path))
            inside = storage.rules[i].path;
    if (inside)
        return jb_fail(err, JB_E_DENIED,
                       "it is kept from the items, so they cannot use %.300s: give --out a folder "
                       "of its own",
                       inside);
    return JB_OK;
}

static jb_status open_folder(jb_book *book, jb_error *err)
{
    JB_TRY(check_apart(book, err));
    JB_TRY(jb_subfolder_open(AT_FDCWD, book->path, 0777, &book->fd, err));
    jb_strings names = { 0 };
    JB_TRY(jb_subfolder_list(book->arena, book->fd, "", &names, err));
    if (jb_strings_has(&names, JB_FLEET_JOB_FILE)) {
        jb_json *job = NULL;
        JB_TRY(jb_document_read(book->arena, book->fd, JB_FLEET_JOB_FILE, &job, err));
        JB_TRY_IN(jb_json_expect_format(job, JOB_FORMAT, err), err, JB_FLEET_JOB_FILE);
    } else {
        /* The journal is made first, and tells our folder from one that only has its name. */
        bool ours =
            names.count == 1 && strcmp(names.items[0], JB_FLEET_WORK_FOLDER) == 0 &&
            (unlinkat(book->fd, JB_FLEET_WORK_FOLDER, AT_REMOVEDIR) == 0 ||
             faccessat(book->fd, JB_FLEET_WORK_FOLDER "/" JB_FLEET_JOURNAL_FILE, F_OK, 0) == 0);
        if (names.count && !ours)
            return jb_fail(err, JB_E_DENIED, "it holds other files: name a new or empty folder");
    }
    return JB_OK;
}

/* A record lock, since NFS honours it and no child of a killed coordinator can still hold it. */
static jb_status hold_journal(jb_book *book, jb_error *err)
{
    JB_TRY(jb_subfolder_open(book->fd, JB_FLEET_WORK_FOLDER, 0700, &book->work_fd, err));
    book->journal_fd = openat(book->work_fd, JB_FLEET_JOURNAL_FILE,
                              O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (book->journal_fd < 0)
        return jb_fail_errno(err, "cannot open its journal");
    if (fcntl(book->journal_fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0) {
        if (errno == EAGAIN || errno == EACCES)
            return jb_fail(err, JB_E_DENIED, "another fleet is running in it: wait for that one");
        book->front->say(book->front->context, "this file system has no locks: start no second "
                                               "command on the folder while this one runs");
    }
    book->sealed = faccessat(book->fd, JB_FLEET_RECORD_FILE, F_OK, 0) == 0;
    return JB_OK;
}

static jb_status begin_job(jb_book *book, jb_error *err)
{
    jb_arena *arena = book->arena;
    jb_id *salt = &book->terms.salt;
    if (getrandom(salt->bytes, sizeof salt->bytes, 0) != sizeof salt->bytes)
        return jb_fail_errno(err, "cannot draw a nonce");
    jb_json *job = jb_json_object(arena);
    jb_json_put(job, "format", jb_json_text(arena, JOB_FORMAT));
    jb_json_put(job, "items_id", jb_id_json(arena, book->roll.id));
    jb_json_put(job, "terms_id", jb_id_json(arena, book->terms.id));
    jb_json_put(job, "salt", jb_id_json(arena, *salt));
    return jb_book_write(book, JB_FLEET_JOB_FILE, job, err);
}

/* A job of which nothing was ever finished or sent away, as after a typing error, can be replaced.
 */
static bool is_untouched(const jb_book *book)
{
    JB_AUTO(jb_fd_drop)
    int output = openat(book->fd, JB_FLEET_OUTPUT_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if ((output >= 0 && jb_listing_next(&(jb_listing){ .fd = output })) ||
        faccessat(book->fd, JB_FLEET_ENTRIES_FILE, F_OK, 0) == 0)
        return false;
    jb_strings rounds = { 0 };
    struct stat journal;
    jb_error ignored;
    return !book->sealed && fstat(book->journal_fd, &journal) == 0 && journal.st_size == 0 &&
           jb_subfolder_list(book->arena, book->work_fd, JB_FLEET_ROUND_PREFIX, &rounds,
                             &ignored) == JB_OK &&
           !rounds.count;
}

static jb_status settle_job(jb_book *book, jb_error *err)
{
    enum { FORMAT, ITEMS, TERMS, SALT, MEMBERS };
    static const char *const names[] = { "format", "items_id", "terms_id", "salt" };
    if (is_untouched(book))
        return begin_job(book, err);
    const jb_json *found[MEMBERS];
    jb_id ids[MEMBERS];
    jb_json *job = NULL;
    JB_TRY(jb_document_read(book->arena, book->fd, JB_FLEET_JOB_FILE, &job, err));
    JB_TRY_IN(jb_json_members(job, names, MEMBERS, MEMBERS, found, err), err, JB_FLEET_JOB_FILE);
    for (size_t i = ITEMS; i < MEMBERS; i++)
        JB_TRY_IN(jb_id_read(found[i], &ids[i], err), err, JB_FLEET_JOB_FILE);
    bool same_items = jb_id_equal(ids[ITEMS], book->roll.id);
    if (!same_items || !jb_id_equal(ids[TERMS], book->terms.id))
        return jb_fail(
            err, JB_E_DENIED,
            "it holds a fleet with %s: repeat that one's command, or name a new folder",
            same_items
                ? "another command, other grants, or another environment or working directory"
                : "other items");
    book->terms.salt = ids[SALT];
    return JB_OK;
}

static jb_status open_record(jb_book *book, jb_error *err)
{
    jb_expect expect = { .keys = book->trusted.items, .key_count = book->trusted.count };
    JB_TRY(jb_document_read(book->arena, book->fd, JB_FLEET_RECORD_FILE, &book->record, err));
    JB_TRY_IN(jb_fleet_open(book->arena, book->record, &expect, &book->fleet, err), err,
              JB_FLEET_RECORD_FILE);
    return JB_OK;
}

static jb_status take_job(jb_book *book, int list_fd, const char *list_name, jb_error *err)
{
    JB_TRY_IN(jb_roll_make(book->work_fd, list_fd, &book->roll, err), err, "%.300s", list_name);
    JB_TRY_IN(settle_job(book, err), err, "%.300s", book->path);
    JB_TRY_IN(book->sealed ? open_record(book, err)
                           : jb_subfolder_open(book->fd, JB_FLEET_OUTPUT_FOLDER, 0777,
                                               &book->output_fd, err),
              err, "%.300s", book->path);
    return JB_OK;
}

jb_status jb_book_open(jb_book *book, int list_fd, const char *list_name, jb_error *err)
{
    JB_TRY(load_keys(book, err));
    JB_TRY_IN(open_folder(book, err), err, "%.300s", book->path);
    JB_TRY_IN(hold_journal(book, err), err, "%.300s", book->path);
    jb_status status = take_job(book, list_fd, list_name, err);
    if (book->sealed || (status != JB_OK && is_untouched(book)))
        jb_book_tidy(book);
    return status;
}

static void close_work(jb_book *book)
{
    jb_roll_drop(&book->roll);
    jb_fd_drop(&book->journal_fd);
    jb_fd_drop(&book->work_fd);
}

void jb_book_tidy(jb_book *book)
{
    close_work(book); /* on NFS an open file keeps its folder */
    jb_subfolder_remove(book->fd, JB_FLEET_WORK_FOLDER);
}

void jb_book_drop(jb_book *book)
{
    close_work(book);
    jb_fd_drop(&book->output_fd);
    jb_fd_drop(&book->fd);
}
