#include "agent/copies.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>

#include "base/append.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/path.h"
#include "host/executable.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/tree.h"
#include "jail/places.h"

enum { BLOCK_BYTES = 1 << 17 };

typedef struct {
    jb_arena *arena;
    const jb_agent_order *order;
    const jb_agent_descriptor *unit;
    const char *files, *folder;
    int root;
    uint8_t *block;
    uint64_t room_bytes;
    size_t made;
    jb_copies copies;
} copier;

static void add_copy(copier *c, jb_copy copy)
{
    JB_APPEND(c->arena, c->copies.items, c->copies.count, copy);
}

/* Hashes to the end, whatever size the host gave. Only what was read decides whether it fits. */
static bool pour(copier *c, int from, int to, jb_id *id, uint64_t *total_bytes)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    for (ssize_t got = 0; (got = read(from, c->block, BLOCK_BYTES)) != 0;) {
        if (got < 0)
            return false;
        jb_bytes fresh = jb_bytes_of(c->block, (size_t)got);
        jb_hash(&hasher, fresh);
        *total_bytes += fresh.len;
        if (*total_bytes <= c->room_bytes && !jb_fd_write(to, fresh))
            return false;
    }
    *id = jb_id_finish(&hasher);
    return true;
}

/* One that does not fit is only hashed. */
static jb_status copy_file(copier *c, int from, const struct stat *info, const char *path,
                           jb_id *id, jb_error *err)
{
    jb_copy copy = { .path = path,
                     .source = jb_arena_format(c->arena, "%s/%zu", c->folder, c->made) };
    uint64_t total_bytes = 0;
    JB_AUTO(jb_fd_drop) int to = open(copy.source, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0 || !pour(c, from, to, id, &total_bytes) ||
        fchown(to, c->order->head.uid, c->order->head.gid) < 0 ||
        fchmod(to, (info->st_mode & 0777) | (info->st_mode & 0111 ? 0500 : 0400)) < 0 ||
        futimens(to, (struct timespec[]){ info->st_atim, info->st_mtim }) < 0 ||
        fstat(to, &copy.info) < 0)
        return jb_fail_errno(err, "cannot be copied");
    if (total_bytes > c->room_bytes)
        return unlink(copy.source) == 0 ? JB_OK : jb_fail_errno(err, "cannot be copied");
    c->room_bytes -= total_bytes;
    c->made++;
    add_copy(c, copy);
    const jb_unit_mounts *mounts = &c->unit->mounts;
    for (const jb_unit_mount *m = mounts->items; m && m < mounts->items + mounts->count; m++) {
        const char *below = jb_path_below(path, m->folder);
        copy.path = below ? jb_path_join(c->arena, m->at, below) : NULL;
        if (below)
            add_copy(c, copy);
    }
    return jb_arena_check(c->arena, err);
}

static jb_status check_id(jb_id found, jb_id described, jb_error *err)
{
    return jb_id_equal(found, described)
               ? JB_OK
               : jb_fail(err, JB_E_DENIED, "is %s, but the unit descriptor says %s (§7.6)",
                         jb_id_format(found).text, jb_id_format(described).text);
}

/* No link of the host's leads the agent out of the host's tree. */
static jb_status open_served(const copier *c, const char *path, uint64_t resolve, int *out,
                             struct stat *info, jb_error *err)
{
    *out = jb_open_how(c->root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0,
                       RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | resolve);
    return *out < 0 || fstat(*out, info) < 0 ? jb_fail_errno(err, "cannot be opened") : JB_OK;
}

static jb_status copy_image(copier *c, jb_error *err)
{
    struct stat info;
    char resolved[PATH_MAX];
    jb_id id = { 0 };
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(open_served(c, c->order->program, 0, &fd, &info, err));
    if (!S_ISREG(info.st_mode) || !jb_fd_path(fd, resolved, sizeof resolved) ||
        !jb_path_within(resolved, c->files))
        return jb_fail(err, JB_E_DENIED, "is not a file");
    c->room_bytes = JB_VM_IMAGE_MAX_MIB * JB_MIB;
    JB_TRY(copy_file(c, fd, &info, jb_arena_text(c->arena, jb_str(resolved + strlen(c->files))),
                     &id, err));
    if (!c->copies.count)
        return jb_fail(err, JB_E_UNSUPPORTED, "is larger than %d MiB", JB_VM_IMAGE_MAX_MIB);
    JB_AUTO(jb_fd_drop) int copy = open(c->copies.items[0].source, O_RDONLY | O_CLOEXEC);
    if (copy < 0)
        return jb_fail_errno(err, "cannot be copied");
    c->copies.script = !jb_executable_is_elf(copy);
    return check_id(id, c->unit->facts.image_id, err);
}

/* By the grants, and never by the host's layout. A workspace in /dev is scratch under any grant. */
static bool wants_copy(const copier *c, const char *path)
{
    return jb_storage_modes(&c->order->storage, path) == JB_READ && !jb_path_within(path, "/dev") &&
           c->made <= JB_VM_COPIES_MAX;
}

static jb_status take_input(copier *c, const jb_input *input, jb_error *err)
{
    struct stat info;
    jb_id id = { 0 };
    if (strcmp(input->path, c->copies.items[0].path) == 0)
        return check_id(c->unit->facts.image_id, input->id, err);
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(open_served(c, input->path, RESOLVE_NO_SYMLINKS, &fd, &info, err));
    if (S_ISREG(info.st_mode) && wants_copy(c, input->path))
        JB_TRY(copy_file(c, fd, &info, input->path, &id, err));
    else if (S_ISDIR(info.st_mode) && c->order->grants.storage.deny.count)
        JB_TRY(jb_tree_workspace_id(fd, input->path, &c->order->storage, &id, err));
    else
        JB_TRY(jb_tree_id(fd, &id, err));
    return check_id(id, input->id, err);
}

jb_status jb_copies_make(jb_arena *arena, const jb_agent_order *order,
                         const jb_agent_descriptor *unit, const char *files, const char *folder,
                         jb_copies *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int root = open(files, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return jb_fail_errno(err, "cannot reach the host's files");
    copier c = {
        arena, order, unit, files, folder, root, .block = jb_arena_raw(arena, BLOCK_BYTES)
    };
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY_IN(copy_image(&c, err), err, "the program %.300s", order->program);
    /* Beside its own id, only a script has programs that need no allowing: its interpreters. */
    const jb_strings *own = &order->execs.own;
    if (!c.copies.script && own->count &&
        (own->count > 1 || strcmp(own->items[0], jb_id_format(unit->facts.image_id).text) != 0))
        return jb_fail(err, JB_E_DENIED, "the order allows a program that the grants do not");
    c.room_bytes = JB_VM_COPIES_MAX_MIB * JB_MIB;
    for (size_t i = 0; i < unit->input_count; i++)
        JB_TRY_IN(take_input(&c, &unit->inputs[i], err), err, "the input %.300s",
                  unit->inputs[i].path);
    *out = c.copies;
    return JB_OK;
}

/* Keeps the order that jb_layout_find relies on. No place is enclosed by a file. */
static void insert(jb_places *places, jb_place place)
{
    size_t at = places->count;
    place.outer =
        (size_t)(jb_layout_find(&(jb_layout){ .places = places->items, .count = at }, place.path) -
                 places->items);
    jb_places_add(places, place);
    if (places->count == at)
        return;
    for (; at > place.outer + 1 && jb_path_compare(places->items[at - 1].path, place.path) > 0;
         at--)
        places->items[at] = places->items[at - 1];
    places->items[at] = place;
    for (size_t i = at + 1; i < places->count; i++)
        places->items[i].outer += places->items[i].outer >= at;
}

jb_status jb_copies_show(jb_arena *arena, const jb_copies *copies, jb_layout *layout, jb_error *err)
{
    jb_places places = { arena, layout->places, layout->count };
    for (size_t i = 0; i < copies->count; i++)
        insert(&places, (jb_place){ .path = copies->items[i].path,
                                    .kind = JB_PLACE_HOST,
                                    .type = S_IFREG,
                                    .text = copies->items[i].source,
                                    .modes = JB_READ,
                                    .rule = JB_READ,
                                    .native = JB_READ,
                                    .mounted = true });
    layout->places = places.items;
    layout->count = places.count;
    return jb_arena_check(arena, err);
}

/* The file alone would not do: the host can serve a script whose first line names the copy as its
 * interpreter, and gives it another argument. */
const char *jb_copies_misloaded(jb_arena *arena, const jb_copies *copies, const jb_strings *argv,
                                int proc, int pid)
{
    struct stat info;
    if (fstatat(proc, jb_arena_format(arena, "%d/exe", pid), &info, 0) < 0 ||
        !jb_copy_is(copies->items, &info))
        return "the kernel loaded another program than the one that was hashed";
    jb_buffer described = jb_buffer_in(arena);
    for (size_t i = 0; i < argv->count; i++)
        jb_buffer_add(&described, jb_bytes_of(argv->items[i], strlen(argv->items[i]) + 1));
    jb_bytes given = { 0 };
    jb_error ignored;
    if (jb_file_read(arena, proc, jb_arena_format(arena, "%d/cmdline", pid), described.len, &given,
                     &ignored) != JB_OK ||
        !jb_bytes_equal(given, jb_buffer_bytes(&described)))
        return "the kernel gave the program other arguments than the unit descriptor's";
    return NULL;
}

const char *jb_copies_displaced(const jb_copies *copies, int jail_root)
{
    for (const jb_copy *copy = copies->items; copy < copies->items + copies->count; copy++) {
        if (!copies->script && jb_copy_is(copies->items, &copy->info))
            continue;
        struct stat info;
        JB_AUTO(jb_fd_drop)
        int shown =
            jb_open_how(jail_root, copy->path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
        if (shown < 0 || fstat(shown, &info) < 0 || !jb_copy_is(copy, &info))
            return copy->path;
    }
    return NULL;
}
