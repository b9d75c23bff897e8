#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "flow/image_steps.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

enum { NOT_INSTALLED = 127, WATCH_EVERY_MS = 50 };

/* skopeo copies a blob to its end, whatever size the manifest gave it, and only then checks it. */
typedef struct {
    const char *folder; /* NULL when nothing is copied */
    uint64_t most_bytes;
} room;

const char *jb_last_complaint(jb_arena *arena, int fd)
{
    char text[600];
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t len =
        pread(fd, text, sizeof text, end > (off_t)sizeof text ? end - (off_t)sizeof text : 0);
    while (len > 0 && text[len - 1] == '\n')
        len--;
    const char *all = jb_arena_text(arena, jb_bytes_of(text, len > 0 ? (size_t)len : 0));
    const char *line = strrchr(all, '\n') ? strrchr(all, '\n') + 1 : all;
    const char *message = strstr(line, " msg=");
    return message ? message + strlen(" msg=") : line;
}

static int become(void *argv)
{
    execvp(*(char **)argv, argv);
    return errno == ENOENT ? NOT_INSTALLED : 1;
}

static bool overflows(room into)
{
    uint64_t sum_bytes = 0;
    struct stat info;
    JB_AUTO(jb_fd_drop)
    int fd = into.folder ? open(into.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));)
        if (fstatat(fd, entry->d_name, &info, 0) == 0)
            sum_bytes += (uint64_t)info.st_size;
    return sum_bytes > into.most_bytes;
}

/* False if the child had to be stopped. */
static bool await(int child, room into, siginfo_t *end)
{
    bool stopped = false;
    while (poll(&(struct pollfd){ child, POLLIN, 0 }, 1, WATCH_EVERY_MS) <= 0)
        if (!stopped && (stopped = overflows(into)))
            jb_child_signal(child, SIGKILL);
    *end = jb_child_wait(child, 0);
    return !stopped;
}

static jb_status run(jb_arena *arena, const char *const *argv, room into, jb_bytes *output,
                     jb_error *err)
{
    JB_AUTO(jb_fd_drop) int said = memfd_create("said", MFD_CLOEXEC);
    JB_AUTO(jb_fd_drop) int complaints = memfd_create("complaints", MFD_CLOEXEC);
    JB_AUTO(jb_fd_drop) int child = -1;
    if (said < 0 || complaints < 0)
        return jb_fail_errno(err, "cannot make the streams for skopeo");
    /* Where the caller ignores it, the kernel would keep no status for us. */
    sighandler_t before = signal(SIGCHLD, SIG_DFL);
    siginfo_t end = { 0 };
    jb_status status =
        jb_child_start((int[]){ -1, said, complaints, -1 }, become, (void *)argv, &child, err);
    if (status == JB_OK && !await(child, into, &end))
        status = jb_fail(err, JB_E_DENIED, "more was served than the sizes in its manifest allow");
    signal(SIGCHLD, before);
    JB_TRY(status);
    if (end.si_code == CLD_EXITED && end.si_status == NOT_INSTALLED)
        return jb_fail(err, JB_E_UNSUPPORTED, "fetching it needs skopeo on the PATH: install that");
    if (end.si_code != CLD_EXITED || end.si_status)
        return jb_fail(err, JB_E_SYSTEM, "skopeo cannot fetch it: %s",
                       jb_last_complaint(arena, complaints));
    lseek(said, 0, SEEK_SET);
    return jb_fd_read(arena, said, JB_OCI_MAX_DOCUMENT_BYTES, output, err);
}

static const char *source_of(jb_arena *arena, const jb_oci_reference *from, const char *digest)
{
    if (from->layout)
        return jb_arena_format(arena, "oci:%s", from->name);
    if (digest)
        return jb_arena_format(arena, "docker://%s@%s", from->name, digest);
    return jb_arena_format(arena, "docker://%s:%s", from->name, from->tag ? from->tag : "latest");
}

/* As with Docker, a registry on this host may speak plain HTTP. For any other, "--" is no option.
 */
jb_status jb_skopeo_inspect(jb_arena *arena, const jb_oci_reference *registry, const char *digest,
                            jb_bytes *out, jb_error *err)
{
    const char *argv[] = { "skopeo",
                           "--command-timeout=2m",
                           "inspect",
                           "--raw",
                           registry->loopback ? "--tls-verify=false" : "--",
                           source_of(arena, registry, digest),
                           NULL };
    JB_TRY(jb_arena_check(arena, err));
    return run(arena, argv, (room){ 0 }, out, err);
}

jb_status jb_skopeo_copy(jb_arena *arena, const jb_oci_reference *from, const char *digest,
                         const char *folder, uint64_t layer_bytes, jb_error *err)
{
    const char *argv[] = { "skopeo",
                           "--command-timeout=2h",
                           "copy",
                           "--quiet",
                           "--preserve-digests",
                           from->loopback ? "--src-tls-verify=false" : "--",
                           source_of(arena, from, digest),
                           jb_arena_format(arena, "dir:%s", folder),
                           NULL };
    jb_bytes ignored;
    JB_TRY(jb_arena_check(arena, err));
    room into = { folder, layer_bytes + UINT64_C(4) * JB_OCI_MAX_DOCUMENT_BYTES };
    return run(arena, argv, into, &ignored, err);
}
