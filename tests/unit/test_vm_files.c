/* The file server, spoken to as a guest's kernel would and as none should. Its root is the test's
 * scratch folder, in which /own/secret is hidden. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/microvm/files.h"
#include "engine/microvm/files_wire.h"
#include "host/file.h"
#include "support/workspace.h"

enum { ROOT = FUSE_ROOT_ID, NO_CHROOT = 77, DESCRIPTORS = 64 };

#define WHOLE(value) jb_bytes_of(&(value), sizeof(value))
#define NAMES(text) ((jb_bytes){ (const uint8_t *)(text), sizeof(text) })
#define NOTHING ((jb_bytes){ (const uint8_t *)"", 0 })

typedef struct {
    pid_t server;
    jb_files_inbox inbox;
    jb_bytes reply;
    uint64_t outdated; /* the node of the last notice */
} guest;

static void tell(guest *g, uint32_t opcode, uint64_t node, jb_bytes fixed, jb_bytes rest)
{
    struct fuse_in_header head = { .opcode = opcode, .unique = 7, .nodeid = node };
    head.len = (uint32_t)(sizeof head + fixed.len + rest.len);
    int lane = g->inbox.lane;
    bool sent =
        jb_fd_write(lane, WHOLE(head)) && jb_fd_write(lane, fixed) && jb_fd_write(lane, rest);
    assert_true(sent || errno == EPIPE || errno == ECONNRESET);
}

/* Returns the errno, or -1 if the server has ended. */
static int ask(guest *g, uint32_t opcode, uint64_t node, jb_bytes fixed, jb_bytes rest)
{
    tell(g, opcode, node, fixed, rest);
    for (;;) {
        struct fuse_out_header head;
        jb_error err;
        check_ok("a reply", jb_files_receive(&g->inbox, sizeof head, &g->reply, &err), &err);
        if (!g->reply.len)
            return -1;
        memcpy(&head, g->reply.data, sizeof head);
        g->reply = jb_bytes_of(g->reply.data + sizeof head, g->reply.len - sizeof head);
        if (head.unique)
            return -head.error;
        memcpy(&g->outdated, g->reply.data, sizeof g->outdated);
    }
}

static int finish(guest *g)
{
    int status = 0;
    close(g->inbox.lane);
    jb_files_inbox_drop(&g->inbox);
    assert_int_equal(waitpid(g->server, &status, 0), g->server);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static guest start(jb_arena *arena)
{
    int ends[2];
    put_file(arena, "own/secret/key", "key", 0600);
    put_file(arena, "proc/1/maps", "maps", 0600);
    put_file(arena, "a/file", "text", 0600);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    guest g = { .server = fork() };
    assert_true(g.server >= 0);
    if (g.server == 0) {
        const char *hidden[] = { "/own/secret" };
        jb_error err;
        close(ends[0]);
        if (chroot(".") < 0 && (unshare(CLONE_NEWUSER) < 0 || chroot(".") < 0))
            _exit(NO_CHROOT);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTORS, DESCRIPTORS });
        const jb_strings hidden_paths = { hidden, 1 };
        jb_files *files = NULL;
        jb_status status = jb_files_new(&hidden_paths, &files, &err);
        _exit((int)(status == JB_OK ? jb_files_serve(files, ends[1], &err) : status));
    }
    close(ends[1]);
    g.inbox = jb_files_inbox_on(ends[0]);
    struct fuse_init_in hello = { .major = 7, .minor = 37, .flags = UINT32_MAX };
    if (ask(&g, FUSE_INIT, 0, WHOLE(hello), NOTHING) < 0 && finish(&g) == NO_CHROOT) {
        print_message("the server needs root or a user namespace, to be kept to a folder\n");
        skip();
    }
    return g;
}

static struct fuse_entry_out entry_in(const guest *g)
{
    struct fuse_entry_out entry;
    assert_true(g->reply.len >= sizeof entry);
    memcpy(&entry, g->reply.data, sizeof entry);
    return entry;
}

/* Zero for a name that does not exist. */
static uint64_t find(guest *g, uint64_t folder, const char *name)
{
    assert_int_equal(ask(g, FUSE_LOOKUP, folder, NOTHING, jb_bytes_of(name, strlen(name) + 1)), 0);
    return entry_in(g).nodeid;
}

static struct fuse_open_out opened(const guest *g)
{
    struct fuse_open_out out;
    assert_true(g->reply.len >= sizeof out);
    memcpy(&out, g->reply.data + g->reply.len - sizeof out, sizeof out);
    return out;
}

static int try_open(guest *g, uint64_t node, uint32_t flags)
{
    struct fuse_open_in in = { .flags = flags };
    return ask(g, flags & O_DIRECTORY ? FUSE_OPENDIR : FUSE_OPEN, node, WHOLE(in), NOTHING);
}

static uint64_t must_open(guest *g, uint64_t node, uint32_t flags)
{
    assert_int_equal(try_open(g, node, flags), 0);
    return opened(g).fh;
}

static void check_holds(guest *g, uint64_t node, uint64_t handle, const char *text)
{
    struct fuse_read_in in = { .fh = handle, .size = 100 };
    assert_int_equal(ask(g, FUSE_READ, node, WHOLE(in), NOTHING), 0);
    check_bytes("the file", g->reply, jb_str(text));
}

static void put_text(guest *g, uint64_t node, struct fuse_write_in in, const char *text)
{
    in.size = (uint32_t)strlen(text);
    assert_int_equal(ask(g, FUSE_WRITE, node, WHOLE(in), jb_str(text)), 0);
}

static struct fuse_attr status_of(guest *g, uint64_t node)
{
    struct fuse_getattr_in in = { 0 };
    struct fuse_attr_out out;
    assert_int_equal(ask(g, FUSE_GETATTR, node, WHOLE(in), NOTHING), 0);
    memcpy(&out, g->reply.data, sizeof out);
    return out.attr;
}

/* In replies of `size` bytes, and without the dots. */
static const char *listing(jb_arena *arena, guest *g, uint64_t folder, uint32_t size)
{
    jb_strings names = { 0 };
    struct fuse_read_in in = { .fh = must_open(g, folder, O_DIRECTORY), .size = size };
    while (ask(g, FUSE_READDIRPLUS, folder, WHOLE(in), NOTHING) == 0 && g->reply.len)
        for (size_t at = 0; at < g->reply.len;) {
            struct fuse_direntplus entry;
            assert_true(g->reply.len <= size);
            memcpy(&entry, g->reply.data + at, sizeof entry);
            const char *name = jb_arena_text(
                arena, jb_bytes_of(g->reply.data + at + sizeof entry, entry.dirent.namelen));
            assert_int_equal(name[0] == '.', entry.entry_out.nodeid == 0);
            if (name[0] != '.')
                jb_strings_add(arena, &names, name);
            in.offset = entry.dirent.off;
            at += FUSE_DIRENTPLUS_SIZE(&entry);
        }
    size_t count = names.count;
    jb_strings_make_set(&names);
    assert_int_equal(names.count, count);
    return joined(arena, &names);
}

static void test_a_write_is_on_the_host_when_it_is_answered(void **state)
{
    guest g = start(*state);
    struct fuse_create_in create = { .flags = O_RDWR, .mode = 0666, .umask = 027 };
    assert_int_equal(ask(&g, FUSE_CREATE, ROOT, WHOLE(create), NAMES("new")), 0);
    uint64_t node = entry_in(&g).nodeid;
    uint64_t handle = opened(&g).fh;
    put_text(&g, node, (struct fuse_write_in){ .fh = handle }, "one");
    put_text(&g, node, (struct fuse_write_in){ .fh = handle, .flags = O_APPEND }, " two");
    put_text(
        &g, node,
        (struct fuse_write_in){ .fh = handle, .flags = O_APPEND, .write_flags = FUSE_WRITE_CACHE },
        "O");
    char text[16];
    struct stat info;
    assert_true(jb_file_peek(AT_FDCWD, "new", text, sizeof text));
    check_text("new", text, "One two");
    assert_int_equal(stat("new", &info), 0);
    assert_int_equal(info.st_mode, S_IFREG | 0640);
    struct fuse_attr told = status_of(&g, node);
    assert_int_equal((uint32_t)told.ino, (uint32_t)info.st_ino);
    assert_int_equal(told.ctimensec, info.st_ctim.tv_nsec);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_a_file_outlives_its_folders_name_and_its_own(void **state)
{
    guest g = start(*state);
    uint64_t folder = find(&g, ROOT, "a");
    uint64_t file = find(&g, folder, "file");
    struct fuse_rename_in move = { ROOT };
    assert_int_equal(ask(&g, FUSE_RENAME, ROOT, WHOLE(move), NAMES("a\0b")), 0);
    assert_int_equal(find(&g, ROOT, "b"), folder);
    uint64_t handle = must_open(&g, file, O_RDWR);
    assert_int_equal(ask(&g, FUSE_UNLINK, folder, NOTHING, NAMES("file")), 0);
    put_file(*state, "b/file", "another", 0600);
    struct fuse_setattr_in cut = { .valid = FATTR_SIZE, .size = 2 };
    assert_int_equal(ask(&g, FUSE_SETATTR, file, WHOLE(cut), NOTHING), 0);
    check_holds(&g, file, handle, "te");
    assert_int_equal(status_of(&g, file).nlink, 0);
    assert_int_equal(status_of(&g, find(&g, folder, "file")).size, strlen("another"));
    assert_int_equal(finish(&g), JB_OK);
}

static void test_a_file_that_is_replaced_before_it_is_opened_is_still_there(void **state)
{
    guest g = start(*state);
    put_file(*state, "a/next", "another", 0600);
    uint64_t folder = find(&g, ROOT, "a");
    uint64_t file = find(&g, folder, "file");
    struct fuse_rename_in move = { folder };
    assert_int_equal(ask(&g, FUSE_RENAME, folder, WHOLE(move), NAMES("next\0file")), 0);
    assert_int_equal(status_of(&g, file).size, strlen("text"));
    assert_int_equal(finish(&g), JB_OK);
}

static void test_an_exchange_swaps_the_nodes(void **state)
{
    guest g = start(*state);
    put_file(*state, "other", "else", 0600);
    uint64_t folder = find(&g, ROOT, "a");
    uint64_t file = find(&g, folder, "file");
    uint64_t other = find(&g, ROOT, "other");
    struct fuse_rename2_in move = { .newdir = ROOT, .flags = RENAME_NOREPLACE };
    assert_int_equal(ask(&g, FUSE_RENAME2, folder, WHOLE(move), NAMES("file\0other")), EEXIST);
    move.flags = RENAME_EXCHANGE;
    assert_int_equal(ask(&g, FUSE_RENAME2, folder, WHOLE(move), NAMES("file\0other")), 0);
    check_holds(&g, file, must_open(&g, file, O_RDONLY), "text");
    assert_int_equal(find(&g, folder, "file"), other);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_a_change_by_one_name_outdates_the_other(void **state)
{
    guest g = start(*state);
    uint64_t file = find(&g, find(&g, ROOT, "a"), "file");
    struct fuse_link_in link = { file };
    assert_int_equal(ask(&g, FUSE_LINK, ROOT, WHOLE(link), NAMES("twin")), 0);
    uint64_t twin = entry_in(&g).nodeid;
    assert_int_equal(g.outdated, file);
    put_text(&g, file, (struct fuse_write_in){ .fh = must_open(&g, file, O_WRONLY) }, "n");
    assert_int_equal(g.outdated, twin);
    assert_int_not_equal(twin, file);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_what_the_host_replaces_is_stale(void **state)
{
    guest g = start(*state);
    uint64_t folder = find(&g, ROOT, "a");
    uint64_t file = find(&g, folder, "file");
    put_file(*state, "next", "new", 0600);
    assert_int_equal(rename("next", "a/file"), 0);
    assert_int_equal(try_open(&g, file, O_WRONLY | O_TRUNC), ESTALE);
    file = find(&g, folder, "file");
    check_holds(&g, file, must_open(&g, file, O_RDONLY), "new");
    assert_int_equal(chmod("a/file", 0644), 0);
    must_open(&g, file, O_RDONLY);
    assert_int_equal(opened(&g).open_flags & FOPEN_KEEP_CACHE, 0);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_hidden_names_cannot_be_seen_made_or_moved_into_sight(void **state)
{
    guest g = start(*state);
    put_file(*state, "own/secrets", "", 0600);
    uint64_t own = find(&g, ROOT, "own");
    uint64_t proc = find(&g, ROOT, "proc");
    assert_int_equal(find(&g, own, "secret"), 0);
    assert_int_equal(find(&g, proc, "1"), 0);
    check_text("own", listing(*state, &g, own, 4096), "secrets");
    check_text("proc", listing(*state, &g, proc, 4096), "");
    struct fuse_rename_in move = { ROOT };
    assert_int_equal(ask(&g, FUSE_RENAME, own, WHOLE(move), NAMES("secret\0x")), ENOENT);
    assert_int_equal(ask(&g, FUSE_RENAME, ROOT, WHOLE(move), NAMES("own\0x")), EBUSY);
    assert_int_equal(ask(&g, FUSE_RENAME, ROOT, WHOLE(move), NAMES("proc\0x")), EBUSY);
    assert_int_equal(ask(&g, FUSE_RENAME, own, WHOLE(move), NAMES("secrets\0x")), 0);
    assert_int_equal(ask(&g, FUSE_SYMLINK, proc, NOTHING, NAMES("2\0x")), ENOENT);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_no_link_is_followed_and_only_files_are_opened(void **state)
{
    guest g = start(*state);
    uint64_t folder = find(&g, ROOT, "a");
    assert_int_equal(rename("a", "b") | symlink("own/secret", "a") | mkfifo("fifo", 0600), 0);
    assert_int_equal(ask(&g, FUSE_LOOKUP, folder, NOTHING, NAMES("key")), ESTALE);
    assert_int_equal(try_open(&g, folder, O_DIRECTORY), ESTALE);
    assert_int_equal(ask(&g, FUSE_SYMLINK, ROOT, NOTHING, NAMES("link\0own/secret/key")), 0);
    uint64_t link = entry_in(&g).nodeid;
    assert_int_equal(ask(&g, FUSE_READLINK, link, NOTHING, NOTHING), 0);
    check_bytes("the link", g.reply, jb_str("own/secret/key"));
    assert_int_equal(try_open(&g, link, O_RDONLY), EACCES);
    assert_int_equal(try_open(&g, find(&g, ROOT, "fifo"), O_RDWR), EACCES);
    struct fuse_setattr_in change = { .valid = FATTR_MODE };
    assert_int_equal(ask(&g, FUSE_SETATTR, link, WHOLE(change), NOTHING), EOPNOTSUPP);
    change.valid = FATTR_SIZE;
    assert_int_equal(ask(&g, FUSE_SETATTR, link, WHOLE(change), NOTHING), EINVAL);
    struct fuse_create_in create = { .flags = O_RDWR };
    assert_int_equal(ask(&g, FUSE_CREATE, ROOT, WHOLE(create), NAMES("link")), ESTALE);
    assert_int_equal(ask(&g, FUSE_CREATE, ROOT, WHOLE(create), NAMES("fifo")), ESTALE);
    struct fuse_mknod_in device = { .mode = S_IFCHR | 0600 };
    assert_int_equal(ask(&g, FUSE_MKNOD, ROOT, WHOLE(device), NAMES("device")), EPERM);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_s7_5_a_listing_comes_whole_and_touches_no_decoy(void **state)
{
    guest g = start(*state);
    const char *decoys[] = { "a/folder", "a/link" };
    put_folder(*state, decoys[0]);
    put_link(*state, decoys[1], "nowhere");
    EACH_ROW(path, decoys)
        assert_int_equal(utimensat(AT_FDCWD, *path, (struct timespec[]){ { 1, 0 }, { 2, 0 } },
                                   AT_SYMLINK_NOFOLLOW),
                         0);
    check_text("a", listing(*state, &g, find(&g, ROOT, "a"), 200), "file | folder | link");
    EACH_ROW(path, decoys) {
        struct stat info;
        assert_int_equal(lstat(*path, &info), 0);
        check_number(*path, (uint64_t)info.st_atime, 1);
    }
    assert_int_equal(finish(&g), JB_OK);
}

static void test_handles_are_bounded_and_forgotten_nodes_are_freed(void **state)
{
    guest g = start(*state);
    uint64_t file = find(&g, find(&g, ROOT, "a"), "file");
    struct fuse_release_in release = { .fh = must_open(&g, file, O_RDONLY) };
    int failure = 0;
    while (!(failure = try_open(&g, file, O_RDONLY)))
        assert_true(opened(&g).fh < DESCRIPTORS * 3 / 4);
    assert_int_equal(failure, ENFILE);
    assert_int_equal(ask(&g, FUSE_RELEASE, file, WHOLE(release), NOTHING), 0);
    uint64_t own = find(&g, ROOT, "own");
    struct fuse_forget_in forget = { 1 };
    tell(&g, FUSE_FORGET, own, WHOLE(forget), NOTHING);
    assert_int_equal(find(&g, ROOT, "proc"), own);
    assert_int_equal(finish(&g), JB_OK);
}

static void test_a_request_that_no_kernel_makes_ends_the_service(void **state)
{
    static const struct {
        const char *name;
        uint32_t opcode, node;
        jb_bytes body;
        bool sound;
    } rows[] = {
        { "a name", FUSE_LOOKUP, ROOT, LITERAL("...\0"), true },
        { "an unknown operation", 4000, 99, LITERAL(""), true },
        { "the parent", FUSE_LOOKUP, ROOT, LITERAL("..\0"), false },
        { "the folder", FUSE_LOOKUP, ROOT, LITERAL(".\0"), false },
        { "a path", FUSE_LOOKUP, ROOT, LITERAL("own/secret\0"), false },
        { "no name", FUSE_LOOKUP, ROOT, LITERAL("\0"), false },
        { "no terminator", FUSE_LOOKUP, ROOT, LITERAL("a"), false },
        { "node zero", FUSE_LOOKUP, 0, LITERAL("a\0"), false },
        { "an unknown node", FUSE_LOOKUP, 2, LITERAL("a\0"), false },
        { "a short body", FUSE_SETATTR, ROOT, LITERAL("\0\0\0\0"), false },
        { "the server's stdout", FUSE_RELEASE, ROOT, LITERAL("\1\0\0\0\0\0\0\0"), false },
        { "a value that is cut short", FUSE_SETXATTR, ROOT, LITERAL("\2\0\0\0\0\0\0\0a\0b"),
          false },
        { "too long a reply", FUSE_LISTXATTR, ROOT, LITERAL("\1\0\x10\0\0\0\0\0"), false },
        { "a list that is cut short", FUSE_BATCH_FORGET, 0, LITERAL("\1\0\0\0\0\0\0\0"), false },
    };
    EACH_ROW(row, rows) {
        guest g = start(*state);
        check_number(row->name, ask(&g, row->opcode, row->node, row->body, NOTHING) >= 0,
                     row->sound);
        check_number(row->name, (uint64_t)finish(&g), row->sound ? JB_OK : JB_E_MALFORMED);
    }
    const uint32_t lengths[] = { sizeof(struct fuse_in_header) - 1, JB_FILES_MESSAGE_MAX + 1 };
    EACH_ROW(len, lengths) {
        guest g = start(*state);
        assert_true(jb_fd_write(g.inbox.lane, WHOLE(*len)));
        assert_int_equal(finish(&g), JB_E_MALFORMED);
    }
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(test_a_write_is_on_the_host_when_it_is_answered),
        WORKSPACE_TEST(test_a_file_outlives_its_folders_name_and_its_own),
        WORKSPACE_TEST(test_a_file_that_is_replaced_before_it_is_opened_is_still_there),
        WORKSPACE_TEST(test_an_exchange_swaps_the_nodes),
        WORKSPACE_TEST(test_a_change_by_one_name_outdates_the_other),
        WORKSPACE_TEST(test_what_the_host_replaces_is_stale),
        WORKSPACE_TEST(test_hidden_names_cannot_be_seen_made_or_moved_into_sight),
        WORKSPACE_TEST(test_no_link_is_followed_and_only_files_are_opened),
        WORKSPACE_TEST(test_s7_5_a_listing_comes_whole_and_touches_no_decoy),
        WORKSPACE_TEST(test_handles_are_bounded_and_forgotten_nodes_are_freed),
        WORKSPACE_TEST(test_a_request_that_no_kernel_makes_ends_the_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
