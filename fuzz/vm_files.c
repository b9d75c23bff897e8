/* Whatever a guest asks of the file server, it gets whole replies, and the hidden file is neither
 * read nor changed. The server's thread has a small tmpfs of its own for a root.
 *
 * If the first byte is zero the rest is the lane as it is. Otherwise each request is three bytes,
 * its operation, node and length, and then its body. If it is two, the table of a parked guest's
 * files comes before those, behind two bytes of length. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "engine/microvm/files.h"
#include "engine/microvm/files_wire.h"
#include "fuzz.h"
#include "host/file.h"
#include "own_root.h"

/* All below are taken, so that handles have the numbers that the seeds expect. */
enum { FIRST_FREE_FD = 63 };

typedef struct {
    int root, lane;
    jb_bytes table;
} server;

/* A table that we wrote may meet a file that has gone, but is never taken for damaged. */
static void save_and_restore(jb_files **files, const jb_strings *hidden)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 * JB_MIB);
    jb_reader table = { 0 };
    jb_error err;
    int fd = memfd_create("table", 0);
    bool saved = jb_files_save(*files, fd, 0, JB_MIB, &err) == JB_OK;
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0 &&
            jb_fd_read(&arena, fd, 32 * JB_MIB, &table.rest, &err) == JB_OK);
    close(fd);
    jb_files_drop(files);
    REQUIRE(jb_files_new(hidden, files, &err) == JB_OK);
    REQUIRE(!saved || jb_files_restore(*files, &table, "/a", &err) != JB_E_MALFORMED);
}

static void *serve(void *context)
{
    const server *s = context;
    const char *hidden[] = { "/own/secret" };
    jb_error err;
    REQUIRE(unshare(CLONE_FS | CLONE_FILES) == 0 && fchdir(s->root) == 0 && chroot(".") == 0);
    while (fcntl(s->root, F_DUPFD, 0) < FIRST_FREE_FD - 1)
        continue;
    jb_files *files = NULL;
    const jb_strings hidden_paths = { hidden, 1 };
    REQUIRE(jb_files_new(&hidden_paths, &files, &err) == JB_OK);
    jb_status status = JB_OK;
    if (!s->table.len || jb_files_restore(files, &(jb_reader){ s->table }, "/a", &err) == JB_OK) {
        status = jb_files_serve(files, s->lane, &err);
        save_and_restore(&files, &hidden_paths);
    }
    jb_files_drop(&files);
    REQUIRE(status == JB_OK || status == JB_E_MALFORMED);
    for (int fd = FIRST_FREE_FD; fd < 2 * FIRST_FREE_FD; fd++)
        REQUIRE(fcntl(fd, F_GETFD) < 0);
    shutdown(s->lane, SHUT_WR);
    return NULL;
}

static jb_bytes requests_in(jb_arena *arena, jb_bytes input, jb_bytes *table)
{
    jb_reader reader = { input };
    jb_buffer lane = jb_buffer_in(arena);
    jb_bytes part;
    jb_bytes body;
    jb_error err;
    if (jb_read(&reader, 1, &part, &err) != JB_OK || !part.data[0])
        return reader.rest;
    if (part.data[0] == 2 && jb_read(&reader, 2, &part, &err) == JB_OK &&
        jb_read(&reader, part.data[0] | (size_t)part.data[1] << 8, table, &err) != JB_OK)
        *table = reader.rest;
    while (jb_read(&reader, 3, &part, &err) == JB_OK &&
           jb_read(&reader, part.data[2], &body, &err) == JB_OK) {
        struct fuse_in_header head = { .opcode = part.data[0],
                                       .unique = 1,
                                       .nodeid = part.data[1] };
        head.len = (uint32_t)(sizeof head + body.len);
        jb_buffer_add(&lane, jb_bytes_of(&head, sizeof head));
        jb_buffer_add(&lane, body);
    }
    return jb_buffer_bytes(&lane);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    int ends[2];
    pthread_t thread;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    server s = { make_root(), ends[1], { 0 } };
    jb_bytes requests = requests_in(arena, input, &s.table);
    REQUIRE(!requests.len || send(ends[0], requests.data, requests.len, MSG_DONTWAIT) > 0);
    shutdown(ends[0], SHUT_WR);
    REQUIRE(pthread_create(&thread, NULL, serve, &s) == 0);
    JB_AUTO(jb_files_inbox_drop) jb_files_inbox inbox = jb_files_inbox_on(ends[0]);
    for (jb_bytes reply = { .len = 1 }; reply.len;) {
        jb_error err;
        REQUIRE(jb_files_receive(&inbox, sizeof(struct fuse_out_header), &reply, &err) == JB_OK);
    }
    REQUIRE(inbox.start == inbox.end && pthread_join(thread, NULL) == 0);
    struct stat info;
    REQUIRE(fstatat(s.root, "own/secret", &info, AT_SYMLINK_NOFOLLOW) == 0);
    REQUIRE(info.st_atime == 1 && info.st_mtime == 1 && info.st_nlink == 1 &&
            info.st_mode == (S_IFREG | 0600));
    close(s.root);
    close(ends[0]);
    close(ends[1]);
}
