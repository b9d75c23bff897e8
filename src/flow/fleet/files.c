#include "flow/fleet/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "core/fleet.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

FILE *jb_stream_on(int fd)
{
    JB_AUTO(jb_fd_drop) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *stream = copy < 0 ? NULL : fdopen(copy, "w");
    if (stream)
        jb_fd_take(&copy);
    return stream;
}

void jb_stream_drop(FILE **stream)
{
    if (*stream)
        fclose(*stream);
    *stream = NULL;
}

jb_status jb_read_at(int fd, uint64_t offset, void *out, size_t size, jb_error *err)
{
    errno = ENODATA;
    if (pread(fd, out, size, (off_t)offset) != (ssize_t)size)
        return jb_fail_errno(err, "cannot read back the fleet's own files");
    return JB_OK;
}

jb_status jb_plain_open(int folder_fd, const char *name, int *fd, jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int file = openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return jb_fail(err, JB_E_NOT_FOUND, "%s is missing", name);
    if (file < 0 || fstat(file, &info) < 0)
        return jb_fail_errno(err, "cannot open %s", name);
    if (!S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_MALFORMED, "%s is not a file", name);
    *fd = jb_fd_take(&file);
    return JB_OK;
}

jb_status jb_document_read(jb_arena *arena, int folder_fd, const char *name, jb_json **out,
                           jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    jb_bytes text = { 0 };
    JB_TRY(jb_plain_open(folder_fd, name, &fd, err));
    JB_TRY_IN(jb_fd_read(arena, fd, JB_FLEET_RECORD_MAX_BYTES, &text, err), err, "%s", name);
    JB_TRY_IN(jb_json_parse(arena, text, out, err), err, "%s", name);
    return JB_OK;
}

jb_status jb_subfolder_open(int folder_fd, const char *name, mode_t mode, int *fd, jb_error *err)
{
    if (mkdirat(folder_fd, name, mode) < 0 && errno != EEXIST)
        return jb_fail_errno(err, "cannot make the folder %.300s", jb_path_name(name));
    *fd = openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *fd < 0 ? jb_fail_errno(err, "cannot open the folder %.300s", jb_path_name(name))
                   : JB_OK;
}

jb_status jb_subfolder_list(jb_arena *arena, int folder_fd, const char *prefix, jb_strings *out,
                            jb_error *err)
{
    lseek(folder_fd, 0, SEEK_SET);
    if (!jb_listing_names(arena, folder_fd, prefix, out))
        return jb_fail_errno(err, "cannot list a folder");
    return jb_arena_check(arena, err);
}

void jb_subfolder_remove(int folder_fd, const char *name)
{
    JB_AUTO(jb_fd_drop)
    int fd = openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry = NULL; fd >= 0 && (entry = jb_listing_next(&listing));)
        if (unlinkat(fd, entry->d_name, 0) < 0 && errno == EISDIR)
            jb_subfolder_remove(fd, entry->d_name);
    unlinkat(folder_fd, name, AT_REMOVEDIR);
}

bool jb_numbered_write(int fd, uint64_t number, jb_bytes rest, uint64_t *written)
{
    char head[24];
    size_t head_len = (size_t)snprintf(head, sizeof head, "%" PRIu64 " ", number);
    struct iovec parts[] = { { head, head_len }, { (void *)rest.data, rest.len }, { "\n", 1 } };
    ssize_t done = writev(fd, parts, JB_COUNT(parts));
    if (done < 0)
        return false;
    /* After a short write, the next one tells why. */
    size_t skip = (size_t)done;
    for (const struct iovec *part = parts; part < parts + JB_COUNT(parts); part++) {
        size_t had = jb_min(skip, part->iov_len);
        skip -= had;
        if (!jb_fd_write(fd, jb_bytes_of((uint8_t *)part->iov_base + had, part->iov_len - had)))
            return false;
    }
    *written += head_len + rest.len + 1;
    return true;
}

bool jb_numbered_read(jb_bytes line, uint64_t *number, jb_bytes *rest)
{
    jb_bytes digits = { 0 };
    *rest = line;
    return jb_text_split(rest, ' ', &digits) && jb_decimal(digits, number) && *number && rest->len;
}
