#include "host/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "host/fd.h"

/* Whether to try again after a failed read or write. The caller's descriptors may not block. */
static bool retry(int fd, short event)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

ssize_t jb_fd_read_some(int fd, void *out, size_t size)
{
    ssize_t got = 0;
    do
        got = read(fd, out, size);
    while (got < 0 && retry(fd, POLLIN));
    return got;
}

jb_status jb_fd_read(jb_arena *arena, int fd, size_t max_bytes, jb_bytes *out, jb_error *err)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return jb_fail_errno(err, "cannot be read");
    size_t expected = S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    jb_buffer buffer = jb_buffer_in(arena);
    while (expected <= max_bytes && buffer.len <= max_bytes) {
        if (buffer.capacity - buffer.len < 2 &&
            !jb_buffer_reserve(&buffer, jb_max(jb_left(expected, buffer.len) + 2, 4096)))
            return jb_arena_check(arena, err);
        ssize_t got =
            jb_fd_read_some(fd, buffer.data + buffer.len, buffer.capacity - buffer.len - 1);
        if (got < 0)
            return jb_fail_errno(err, "cannot be read");
        if (got == 0) {
            buffer.data[buffer.len] = 0;
            return jb_buffer_finish(&buffer, out, err);
        }
        buffer.len += (size_t)got;
    }
    return jb_fail(err, JB_E_MALFORMED, "is larger than the limit of %zu bytes", max_bytes);
}

jb_status jb_file_read(jb_arena *arena, int dir_fd, const char *path, size_t max_bytes,
                       jb_bytes *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return jb_fail(err, JB_E_NOT_FOUND, "no such file");
    if (fd < 0)
        return jb_fail_errno(err, "cannot be opened");
    return jb_fd_read(arena, fd, max_bytes, out, err);
}

/* Returns what the last read did. */
static ssize_t hash_blocks(int fd, blake3_hasher *hasher, uint8_t *block, size_t size, size_t most)
{
    ssize_t got = 0;
    for (; most && (got = jb_fd_read_some(fd, block, size)) > 0; most--)
        blake3_hasher_update(hasher, block, (size_t)got);
    return got;
}

__attribute__((noinline)) static ssize_t hash_rest(int fd, blake3_hasher *hasher)
{
    _Alignas(64) uint8_t block[64 * JB_KIB];
    return hash_blocks(fd, hasher, block, sizeof block, SIZE_MAX);
}

/* To touch the pages of a large block takes as long as to hash a small program. */
jb_status jb_fd_id(int fd, jb_id *out, jb_error *err)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    _Alignas(64) uint8_t block[16 * JB_KIB];
    ssize_t got = hash_blocks(fd, &hasher, block, sizeof block, 16);
    if (got < 0 || (got > 0 && hash_rest(fd, &hasher) < 0))
        return jb_fail_errno(err, "cannot be read");
    *out = jb_id_finish(&hasher);
    return JB_OK;
}

bool jb_fd_write(int fd, jb_bytes bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t put = write(fd, bytes.data + done, bytes.len - done);
        if (put < 0 && !retry(fd, POLLOUT))
            return false;
        done += put < 0 ? 0 : (size_t)put;
    }
    return true;
}

bool jb_fd_peek(int fd, char *out, size_t size)
{
    ssize_t got = pread(fd, out, size - 1, 0);
    out[got < 0 ? 0 : got] = '\0';
    return got >= 0;
}

bool jb_file_peek(int dir_fd, const char *path, char *out, size_t size)
{
    out[0] = '\0';
    JB_AUTO(jb_fd_drop) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && jb_fd_peek(fd, out, size);
}

bool jb_file_poke(int dir_fd, const char *path, const char *text)
{
    JB_AUTO(jb_fd_drop) int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && jb_fd_write(fd, jb_str(text));
}

bool jb_field_number(const char *text, const char *name, uint64_t *out)
{
    size_t name_len = strlen(name);
    while (strncmp(text, name, name_len) != 0) {
        text = strchr(text, '\n');
        if (!text)
            return false;
        text++;
    }
    text += name_len;
    text += strspn(text, " \t");
    return jb_decimal(jb_bytes_of(text, strspn(text, "0123456789")), out);
}

int jb_open_how(int dir_fd, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = mode,
        .resolve = resolve,
    };
    /* A rename anywhere on the host makes a confined walk through ".." ask to be repeated. */
    long fd = -1;
    for (int tries = 0; tries < 64; tries++) {
        fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN)
            break;
    }
    return (int)fd;
}

int jb_open_exact(int dir_fd, const char *path, int flags)
{
    return jb_open_how(dir_fd, path, flags, 0, RESOLVE_NO_SYMLINKS);
}

jb_link_text jb_fd_link(int fd)
{
    jb_link_text link;
    snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
    return link;
}

bool jb_fd_path(int fd, char *out, size_t size)
{
    ssize_t len = readlink(jb_fd_link(fd).text, out, size - 1);
    out[len < 0 ? 0 : len] = '\0';
    return len > 0;
}
