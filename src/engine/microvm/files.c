/* The file server's loop. It answers one request at a time, in order, so a guest cannot change the
 * tree between two steps of one. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "base/number.h"
#include "engine/microvm/files_server.h"
#include "host/fd.h"

enum { NO_REPLY = -1 };

static int greet(jb_files *files, const jb_files_request *request)
{
    /* Without a write-back cache, so that the host's changes show and the guest's arrive; and
     * without locks, which the guest then keeps itself. */
    enum {
        WANTED = FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_DONT_MASK |
                 FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO |
                 FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS |
                 FUSE_HANDLE_KILLPRIV_V2,
        MINOR = 34,
    };
    if (request->in.init.major != FUSE_KERNEL_VERSION || request->in.init.minor < MINOR)
        return EPROTO;
    struct fuse_init_out out = {
        .major = FUSE_KERNEL_VERSION,
        .minor = MINOR,
        .max_readahead = request->in.init.max_readahead,
        .flags = request->in.init.flags & WANTED,
        /* No write waits in a queue of its own, so a later request finds it made. */
        .max_background = UINT16_MAX,
        .congestion_threshold = UINT16_MAX,
        .max_write = JB_FILES_DATA_MAX,
        .time_gran = 1,
        .max_pages = JB_FILES_DATA_MAX / 4096,
    };
    return jb_files_reply(files, &out, sizeof out);
}

static int forget(jb_files *files, const jb_files_request *request)
{
    if (request->node)
        jb_nodes_forget(&files->nodes, request->node, request->in.forget.nlookup);
    for (size_t i = 0; !request->node && i < request->in.forgets.count; i++) {
        struct fuse_forget_one one;
        memcpy(&one, request->data.data + i * sizeof one, sizeof one);
        jb_node *node = jb_nodes_get(&files->nodes, one.nodeid);
        if (node)
            jb_nodes_forget(&files->nodes, node, one.nlookup);
    }
    return NO_REPLY;
}

static jb_files_handler *const handlers[] = {
    [FUSE_INIT] = greet,
    [FUSE_FORGET] = forget,
    [FUSE_BATCH_FORGET] = forget,
    [FUSE_LOOKUP] = jb_files_look_up,
    [FUSE_MKNOD] = jb_files_make,
    [FUSE_MKDIR] = jb_files_make,
    [FUSE_SYMLINK] = jb_files_make,
    [FUSE_UNLINK] = jb_files_remove,
    [FUSE_RMDIR] = jb_files_remove,
    [FUSE_RENAME] = jb_files_rename,
    [FUSE_RENAME2] = jb_files_rename,
    [FUSE_LINK] = jb_files_link,
    [FUSE_GETATTR] = jb_files_get_status,
    [FUSE_SETATTR] = jb_files_set_status,
    [FUSE_READLINK] = jb_files_read_link,
    [FUSE_ACCESS] = jb_files_access,
    [FUSE_STATFS] = jb_files_space,
    [FUSE_SETXATTR] = jb_files_attribute,
    [FUSE_GETXATTR] = jb_files_attribute,
    [FUSE_LISTXATTR] = jb_files_attribute,
    [FUSE_REMOVEXATTR] = jb_files_attribute,
    [FUSE_OPEN] = jb_files_open,
    [FUSE_OPENDIR] = jb_files_open,
    [FUSE_CREATE] = jb_files_create,
    [JB_FUSE_TMPFILE] = jb_files_create,
    [FUSE_RELEASE] = jb_files_release,
    [FUSE_RELEASEDIR] = jb_files_release,
    [FUSE_READ] = jb_files_read,
    [FUSE_WRITE] = jb_files_write,
    [FUSE_FSYNC] = jb_files_sync,
    [FUSE_FSYNCDIR] = jb_files_sync,
    [FUSE_FALLOCATE] = jb_files_allocate,
    [FUSE_LSEEK] = jb_files_seek,
    [FUSE_COPY_FILE_RANGE] = jb_files_copy,
    [FUSE_READDIR] = jb_files_list,
    [FUSE_READDIRPLUS] = jb_files_list,
};

/* After ENOSYS the guest's kernel never asks again, and takes some requests for allowed. */
static int handle(jb_files *files, const jb_files_request *request)
{
    files->reply_len = files->notice_count = 0;
    if (request->opcode >= JB_COUNT(handlers) || !handlers[request->opcode])
        return ENOSYS;
    int failure = handlers[request->opcode](files, request);
    return failure == ENOSYS ? EOPNOTSUPP : failure;
}

static bool send_all(int lane, struct iovec *parts, int count)
{
    while (count) {
        ssize_t sent = writev(lane, parts, count);
        if (sent < 0 && errno != EINTR)
            return false;
        size_t done = sent < 0 ? 0 : (size_t)sent;
        for (; count && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count)
            *parts = (struct iovec){ (char *)parts->iov_base + done, parts->iov_len - done };
    }
    return true;
}

static bool answer(jb_files *files, int lane, uint64_t unique, int failure)
{
    size_t len = failure ? 0 : files->reply_len;
    struct fuse_out_header head = { (uint32_t)(sizeof head + len), -failure, unique };
    struct iovec parts[] = {
        { files->notices, files->notice_count * sizeof *files->notices },
        { &head, sizeof head },
        { files->reply, len },
    };
    return send_all(lane, parts, JB_COUNT(parts));
}

static jb_status take(jb_files *files, const struct fuse_in_header *head, jb_bytes body,
                      int *failure, jb_error *err)
{
    jb_files_request request;
    pthread_mutex_lock(&files->lock);
    jb_status status = jb_files_parse(&files->nodes, head, body, &request, err);
    if (status == JB_OK)
        *failure = handle(files, &request);
    pthread_mutex_unlock(&files->lock);
    return status;
}

static jb_status serve(jb_files *files, jb_files_inbox *inbox, jb_error *err)
{
    for (;;) {
        struct fuse_in_header head;
        jb_bytes message;
        JB_TRY(jb_files_receive(inbox, sizeof head, &message, err));
        if (!message.len)
            return JB_OK;
        memcpy(&head, message.data, sizeof head);
        int failure = 0;
        jb_bytes body = jb_bytes_of(message.data + sizeof head, message.len - sizeof head);
        JB_TRY_IN(take(files, &head, body, &failure, err), err, "operation %u", head.opcode);
        if (failure != NO_REPLY && !answer(files, inbox->lane, head.unique, failure))
            return errno == EPIPE || errno == ECONNRESET ? JB_OK
                                                         : jb_fail_errno(err, "cannot answer");
    }
}

/* A guest's open files leave a quarter of the descriptors to the rest of the monitor. */
static int claim_handles(void)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = { limit.rlim_max, limit.rlim_max };
    rlim_t most = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return (int)jb_min(most - most / 4, JB_NODE_HANDLES_MAX);
}

/* A handler would interrupt a call that waits for the broker, and SIGPIPE and SIGXFSZ are to be
 * errors. The thread takes a umask of its own, which is that of each request. */
static bool set_thread_apart(void)
{
    sigset_t signals;
    sigfillset(&signals);
    return pthread_sigmask(SIG_BLOCK, &signals, NULL) == 0 && unshare(CLONE_FS) == 0;
}

jb_status jb_files_new(const jb_strings *hidden, jb_files **out, jb_error *err)
{
    struct stat info;
    jb_files *files = *out = calloc(1, sizeof *files);
    if (!files)
        return jb_fail_errno(err, "cannot serve the guest's files");
    pthread_mutex_init(&files->lock, NULL);
    files->hidden = hidden;
    files->valid_s = JB_FILES_VALID_S;
    files->handles_max = claim_handles();
    files->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fstat(files->root, &info) < 0 || !jb_nodes_open(&files->nodes, &info))
        return jb_fail_errno(err, "cannot serve the guest's files");
    return JB_OK;
}

void jb_files_let_cache(jb_files *files, bool lets)
{
    pthread_mutex_lock(&files->lock);
    files->valid_s = lets ? JB_FILES_VALID_S : 0;
    pthread_mutex_unlock(&files->lock);
}

void jb_files_drop(jb_files **files)
{
    if (!*files)
        return;
    jb_nodes_drop(&(*files)->nodes);
    jb_fd_drop(&(*files)->root);
    free((*files)->former);
    free(*files);
    *files = NULL;
}

jb_status jb_files_serve(jb_files *files, int lane, jb_error *err)
{
    JB_AUTO(jb_files_inbox_drop) jb_files_inbox inbox = jb_files_inbox_on(lane);
    if (!inbox.data || !set_thread_apart())
        return jb_fail_errno(err, "cannot serve the guest's files");
    JB_TRY_IN(serve(files, &inbox, err), err, "the guest's file requests");
    return JB_OK;
}
