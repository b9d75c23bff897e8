/* The runs' folders in the state folder: their names, their locks, their making and their end. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>

#include "codec/encoding.h"
#include "flow/durable/parts.h"
#include "host/listing.h"
#include "host/remove.h"
#include "store/lock.h"

#define ALL "durable"
#define PATIENCE_US UINT64_C(600000000)

enum { NAME_MAX_BYTES = 64, PAUSE_MS = 10, QUIET_PAUSES = 100 };

jb_durable jb_durable_named(jb_arena *arena, const char *name, int cancel_fd, jb_notice *notice)
{
    return (jb_durable){ arena, name, cancel_fd, notice, .all.fd = -1, .folder.fd = -1 };
}

void jb_durable_drop(jb_durable *run)
{
    jb_folder_drop(&run->folder);
    jb_folder_drop(&run->all);
    jb_store_drop(&run->store);
}

bool jb_durable_is_name(const char *name)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return len && len <= NAME_MAX_BYTES && !name[len] && name[0] != '.' && name[0] != '-';
}

static jb_status open_below(jb_arena *arena, const jb_folder *parent, const char *name, bool make,
                            jb_folder *out, jb_error *err)
{
    if (make && mkdirat(parent->fd, name, 0700) == 0)
        JB_TRY(jb_folder_sync(parent, name, parent->fd, err));
    else if (make && errno != EEXIST)
        return jb_folder_fail(parent, "make", name, err);
    out->path = jb_arena_format(arena, "%s/%s", parent->path, name);
    out->fd = openat(parent->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (out->fd < 0 && errno == ENOENT)
        return jb_fail(err, JB_E_NOT_FOUND, "%s does not exist", out->path);
    return out->fd < 0 ? jb_folder_fail(parent, "open", name, err) : JB_OK;
}

static jb_status open_all(jb_durable *run, bool make, jb_error *err)
{
    if (run->name && !jb_durable_is_name(run->name))
        return jb_fail(err, JB_E_MALFORMED,
                       "a run's name has 1 to %d letters, digits, '.', '_' and '-', and begins "
                       "with neither '.' nor '-'",
                       NAME_MAX_BYTES);
    JB_TRY((make ? jb_store_open : jb_store_find)(run->arena, &run->store, err));
    return open_below(run->arena, jb_store_folder(run->store), ALL, make, &run->all, err);
}

jb_status jb_durable_objects(const jb_durable *run, jb_folder *out, jb_error *err)
{
    return open_below(run->arena, &run->folder, "objects", true, out, err);
}

static jb_strings list(jb_arena *arena, const jb_folder *all, bool hidden)
{
    jb_strings names = { 0 };
    jb_listing listing = { .fd = all->fd };
    lseek(all->fd, 0, SEEK_SET);
    for (const struct dirent64 *entry; (entry = jb_listing_next(&listing));)
        if ((entry->d_name[0] == '.') == hidden && jb_durable_is_name(entry->d_name + hidden))
            jb_strings_add(arena, &names, jb_arena_text(arena, jb_str(entry->d_name)));
    jb_strings_make_set(&names);
    return names;
}

jb_status jb_durable_names(jb_arena *arena, jb_strings *out, jb_error *err)
{
    JB_AUTO(jb_durable_drop) jb_durable none = jb_durable_named(arena, NULL, -1, NULL);
    jb_status status = open_all(&none, false, err);
    *out = status == JB_OK ? list(arena, &none.all, false) : (jb_strings){ 0 };
    return status == JB_OK || status == JB_E_NOT_FOUND ? jb_arena_check(arena, err) : status;
}

static jb_status lock(const jb_durable *run, jb_durable_access access, jb_error *err)
{
    for (unsigned pauses = 0; flock(run->folder.fd, LOCK_EX | LOCK_NB) < 0; pauses++) {
        if (errno != EWOULDBLOCK)
            return jb_folder_fail(&run->folder, "lock", "", err);
        if (access == JB_DURABLE_HOLD && strcmp(jb_durable_state(run), "running") == 0)
            return jb_fail(err, JB_E_DENIED,
                           "an exec is running in %s, and only at S5 can `suspend` stop one: "
                           "wait for its end, or cancel it",
                           run->name);
        if (pauses == QUIET_PAUSES && run->notice)
            run->notice("waiting for another command that is using %s", run->name);
        if (poll(&(struct pollfd){ run->cancel_fd, POLLIN, 0 }, 1, PAUSE_MS) == 1)
            return jb_fail(err, JB_E_DENIED, "cancelled before it started");
    }
    return JB_OK;
}

static bool is_still_named(const jb_durable *run)
{
    struct stat held;
    struct stat named;
    return fstat(run->folder.fd, &held) == 0 && fstatat(run->all.fd, run->name, &named, 0) == 0 &&
           held.st_ino == named.st_ino;
}

jb_status jb_durable_find(jb_durable *run, jb_durable_access access, jb_error *err)
{
    jb_status status = open_all(run, false, err);
    if (status == JB_OK)
        status = open_below(run->arena, &run->all, run->name, false, &run->folder, err);
    if (status == JB_E_NOT_FOUND)
        return jb_fail(err, JB_E_DENIED,
                       "there is no durable run called %s: check the name, or start it", run->name);
    if (status != JB_OK || access == JB_DURABLE_LOOK)
        return status;
    JB_TRY(lock(run, access, err));
    if (!is_still_named(run))
        return jb_fail(err, JB_E_DENIED, "%s was removed meanwhile", run->name);
    return JB_OK;
}

/* A hidden folder is called "." and the name of its workspace, which goes first. */
static jb_status discard(const jb_durable *run, const char *hidden, jb_error *err)
{
    JB_TRY(jb_durable_workspace_remove(run, hidden + 1, err));
    return jb_remove_folder(run->all.fd, hidden, err);
}

/* Clears away what killed commands left. The caller has the lock on all runs. */
static void sweep(const jb_durable *run)
{
    jb_error ignored;
    jb_strings hidden = list(run->arena, &run->all, true);
    for (size_t i = 0; i < hidden.count; i++) {
        JB_AUTO(jb_folder_drop) jb_folder left = { .fd = -1 };
        if (open_below(run->arena, &run->all, hidden.items[i], false, &left, &ignored) == JB_OK &&
            flock(left.fd, LOCK_EX | LOCK_NB) == 0)
            (void)!discard(run, hidden.items[i], &ignored);
    }
}

static jb_status choose_place(jb_durable *run, jb_error *err)
{
    uint8_t random[6];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return jb_fail_errno(err, "cannot draw a name");
    run->setting.place = jb_arena_format(run->arena, "%.40s-%s", run->name,
                                         jb_hex(run->arena, jb_bytes_of(random, sizeof random)));
    return jb_arena_check(run->arena, err);
}

static const char *hidden_name(const jb_durable *run)
{
    return jb_arena_format(run->arena, ".%s", run->setting.place);
}

static jb_status refuse_twin(const jb_durable *run, jb_error *err)
{
    return jb_fail(err, JB_E_DENIED,
                   "there is a durable run called %s already: choose another name, or remove it",
                   run->name);
}

jb_status jb_durable_stage(jb_durable *run, jb_error *err)
{
    JB_TRY(open_all(run, true, err));
    if (faccessat(run->all.fd, run->name, F_OK, 0) == 0)
        return refuse_twin(run, err);
    JB_TRY(choose_place(run, err));
    JB_TRY(jb_lock_take(&run->all, "", run->all.fd, LOCK_EX, PATIENCE_US, run->notice, err));
    sweep(run);
    JB_TRY(open_below(run->arena, &run->all, hidden_name(run), true, &run->folder, err));
    JB_TRY(lock(run, JB_DURABLE_QUEUE, err));
    flock(run->all.fd, LOCK_UN);
    return JB_OK;
}

jb_status jb_durable_publish(jb_durable *run, jb_error *err)
{
    /* No run's folder is empty, so none is replaced. */
    if (renameat(run->all.fd, hidden_name(run), run->all.fd, run->name) == 0)
        return jb_folder_sync(&run->all, run->name, run->folder.fd, err);
    if (errno == ENOTEMPTY || errno == EEXIST)
        return refuse_twin(run, err);
    return jb_folder_fail(&run->all, "make", run->name, err);
}

void jb_durable_abandon(jb_durable *run)
{
    jb_error ignored;
    if (run->folder.fd >= 0 && !is_still_named(run))
        (void)!discard(run, hidden_name(run), &ignored);
}

/* A run whose record is damaged can be removed too. */
jb_status jb_durable_remove(jb_durable *run, jb_error *err)
{
    JB_TRY(jb_durable_find(run, JB_DURABLE_HOLD, err));
    bool placed = jb_durable_setting_read(run, err) == JB_OK;
    bool strayed = !placed || (!jb_durable_has_workspace(run) &&
                               jb_durable_load(run, NULL, err) == JB_OK && !run->record.suspended);
    if (!placed)
        JB_TRY(choose_place(run, err));
    JB_AUTO(jb_fd_drop)
    int running = openat(run->folder.fd, JB_DURABLE_RUNNING, O_RDWR | O_CLOEXEC);
    if (running >= 0)
        JB_TRY(jb_lock_take(&run->folder, JB_DURABLE_RUNNING, running, LOCK_EX, PATIENCE_US,
                            run->notice, err));
    if (renameat(run->all.fd, run->name, run->all.fd, hidden_name(run)) < 0)
        return jb_folder_fail(&run->all, "remove", run->name, err);
    JB_TRY(jb_folder_sync(&run->all, run->name, run->folder.fd, err));
    JB_TRY(discard(run, hidden_name(run), err));
    if (flock(run->all.fd, LOCK_EX | LOCK_NB) == 0)
        sweep(run);
    if (strayed && run->notice)
        run->notice("note: its workspace was not found, and is not deleted: look for %.40s-* where "
                    "workspaces were kept when it was active",
                    run->name);
    return JB_OK;
}

/* An exec holds a record lock on its mark, which can be tested without being taken. So a mark that
 * a kill left behind does not count. */
const char *jb_durable_state(const jb_durable *run)
{
    JB_AUTO(jb_fd_drop) int mark = openat(run->folder.fd, JB_DURABLE_RUNNING, O_RDONLY | O_CLOEXEC);
    struct flock probe = { .l_type = F_WRLCK };
    if (mark >= 0 && fcntl(mark, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK)
        return "running";
    return run->record.suspended ? "suspended" : "active";
}
