#include "broker/code.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

void jb_code_drop(jb_code *code)
{
    jb_fd_drop(&code->fd);
}

bool jb_code_open(int handle, jb_code *out)
{
    jb_code_drop(out);
    jb_link_text link = jb_fd_link(handle);
    ssize_t len = handle < 0 ? -1 : readlink(link.text, out->path, sizeof out->path - 1);
    out->path[len < 0 ? 0 : len] = '\0';
    struct statvfs mount;
    if (len < 0 || fstat(handle, &out->info) < 0 || fstatvfs(handle, &mount) < 0)
        return false;
    /* To open or read a device, or a file of /proc, may have effects. */
    errno = S_ISREG(out->info.st_mode) ? EACCES : ENODEV;
    if (S_ISREG(out->info.st_mode) && !(mount.f_flag & ST_NOEXEC))
        out->fd = open(link.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return out->fd >= 0;
}

bool jb_code_is_memfd(const jb_code *code)
{
    return code->info.st_nlink == 0 && jb_starts_with(code->path, "/memfd:");
}

typedef struct {
    uint64_t from, to;
    dev_t device;
    ino_t inode; /* zero for memory that has no file */
    const char *path;
} mapping;

typedef struct {
    FILE *file;
    char *line;
    size_t size;
} map_list;

static map_list map_list_open(int folder, const char *name)
{
    JB_AUTO(jb_fd_drop) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    map_list list = { .file = fd < 0 ? NULL : fdopen(fd, "r") };
    if (list.file)
        jb_fd_take(&fd);
    return list;
}

static void map_list_drop(map_list *list)
{
    if (list->file)
        fclose(list->file);
    free(list->line);
}

/* A line is "FROM-TO rwxp OFFSET MAJOR:MINOR INODE PATH". The kernel escapes a newline in PATH. */
static bool map_list_next(map_list *list, mapping *out)
{
    ssize_t len = list->file ? getline(&list->line, &list->size, list->file) : -1;
    if (len <= 0)
        return false;
    char *at = list->line;
    at[len - 1] = '\0';
    out->from = strtoull(at, &at, 16);
    out->to = strtoull(at + 1, &at, 16);
    (void)strtoull(at + strlen(" rwxp"), &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    out->device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
    out->inode = strtoull(at, &at, 10);
    out->path = at + strspn(at, " ");
    return true;
}

static bool same_file(const mapping *a, const mapping *b)
{
    return a->device == b->device && a->inode == b->inode;
}

/* On Btrfs and overlays the list shows other numbers than stat does. A mapping of our own tells
 * which. */
static bool maps_file(const mapping *theirs, const jb_code *code)
{
    if (theirs->device == code->info.st_dev && theirs->inode == code->info.st_ino)
        return true;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, code->fd, 0);
    if (page == MAP_FAILED)
        return false;
    JB_AUTO(map_list_drop) map_list list = map_list_open(AT_FDCWD, "/proc/self/maps");
    bool same = false;
    for (mapping ours = { 0 }; ours.to <= (uintptr_t)page && map_list_next(&list, &ours);)
        same = ours.to > (uintptr_t)page && same_file(&ours, theirs);
    munmap(page, 1);
    return same;
}

static bool find_by_name(int root, const mapping *mapped, jb_code *out)
{
    JB_AUTO(jb_fd_drop)
    int handle = jb_open_how(root, mapped->path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    return jb_code_open(handle, out) && maps_file(mapped, out);
}

/* For a memfd, and a file that has lost its name. */
static bool find_by_descriptor(const jb_code_range *range, const mapping *mapped, jb_code *out)
{
    JB_AUTO(jb_fd_drop) int folder = openat(range->task, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    jb_listing listing = { .fd = folder };
    for (const struct dirent64 *entry; folder >= 0 && (entry = jb_listing_next(&listing));) {
        if (!range->pause(range->context))
            return false;
        JB_AUTO(jb_fd_drop) int handle = openat(folder, entry->d_name, O_PATH | O_CLOEXEC);
        if (jb_code_open(handle, out) && strcmp(out->path, mapped->path) == 0 &&
            maps_file(mapped, out))
            return true;
    }
    return false;
}

static bool check_mapping(const jb_code_range *range, const mapping *mapped, jb_code_check *check,
                          void *context)
{
    /* That is how anonymous memory is listed when it is shared. */
    if (strcmp(mapped->path, "/dev/zero (deleted)") == 0 || strcmp(mapped->path, "/dev/zero") == 0)
        return true;
    const jb_code *known = range->known;
    if (known && strcmp(mapped->path, known->path) == 0 && maps_file(mapped, known))
        return true;
    JB_AUTO(jb_code_drop) jb_code code = JB_NO_CODE;
    bool found =
        find_by_name(range->root, mapped, &code) || find_by_descriptor(range, mapped, &code);
    return range->pause(range->context) && check(context, mapped->path, found ? &code : NULL);
}

bool jb_code_check_mapped(const jb_code_range *range, jb_code_check *check, void *context)
{
    const struct stat *known = range->known ? &range->known->info : &(struct stat){ 0 };
    JB_AUTO(map_list_drop) map_list list = map_list_open(range->task, "maps");
    mapping last = { .device = known->st_dev, .inode = known->st_ino };
    mapping next = { 0 };
    while (map_list_next(&list, &next) && next.from < range->to) {
        if (next.to <= range->from || !next.inode || same_file(&next, &last))
            continue;
        if (!check_mapping(range, &next, check, context))
            return false;
        last = next;
    }
    return next.to && !ferror(list.file);
}
