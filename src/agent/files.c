#include "agent/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "engine/microvm/files_wire.h"
#include "host/fd.h"
#include "host/file.h"

/* Of a request of our own, which no server knows. It answers in order all the same. */
#define FENCE UINT64_MAX

/* Its threads never end while the lane works, so it is never freed. */
struct jb_agent_files {
    int device;
    pthread_mutex_t gate; /* of the lane's way out */
    sem_t fenced;
    jb_files_inbox replies;
    uint8_t request[JB_FILES_MESSAGE_MAX];
};

/* The kernel refuses the reply to a request that it has given up, and a notice about a file that it
 * has forgotten. Neither matters. */
static bool tell_kernel(const jb_agent_files *files, jb_bytes message)
{
    return write(files->device, message.data, message.len) >= 0 || errno != ENODEV;
}

static void *pass_requests(void *context)
{
    jb_agent_files *files = context;
    for (bool sound = true; sound;) {
        struct fuse_in_header head;
        ssize_t len = read(files->device, files->request, sizeof files->request);
        if (len < (ssize_t)sizeof head) {
            sound = len < 0 && (errno == EINTR || errno == ENOENT);
            continue;
        }
        memcpy(&head, files->request, sizeof head);
        /* Many programs ask whether each file is a terminal, and the kernel remembers no answer. */
        struct fuse_out_header none = { sizeof none, -ENOTTY, head.unique };
        pthread_mutex_lock(&files->gate);
        sound = head.opcode == FUSE_IOCTL
                    ? tell_kernel(files, jb_bytes_of(&none, sizeof none))
                    : jb_fd_write(files->replies.lane, jb_bytes_of(files->request, (size_t)len));
        pthread_mutex_unlock(&files->gate);
    }
    return NULL;
}

static void *pass_replies(void *context)
{
    jb_agent_files *files = context;
    jb_bytes reply;
    jb_error err;
    struct fuse_out_header head;
    while (jb_files_receive(&files->replies, sizeof head, &reply, &err) == JB_OK && reply.len) {
        memcpy(&head, reply.data, sizeof head);
        if (head.unique == FENCE)
            sem_post(&files->fenced);
        else if (!tell_kernel(files, reply))
            break;
    }
    return NULL;
}

/* The threads take none of the agent's signals. */
static bool start(jb_agent_files *files)
{
    void *(*const jobs[])(void *) = { pass_requests, pass_replies };
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    for (size_t i = 0; !failure && i < JB_COUNT(jobs); i++) {
        pthread_t thread;
        if (!(failure = pthread_create(&thread, NULL, jobs[i], files)))
            pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return !failure;
}

jb_status jb_agent_files_mount(const char *folder, int *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device < 0)
        return jb_fail_errno(err, "cannot open /dev/fuse");
    /* Without default_permissions: the jail decides, and its errno is the unit's. */
    char options[128];
    snprintf(options, sizeof options,
             "fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other,max_read=%d", device, S_IFDIR,
             JB_FILES_DATA_MAX);
    if (mkdir(folder, 0755) < 0 || mount("none", folder, "fuse", MS_NOSUID | MS_NODEV, options) < 0)
        return jb_fail_errno(err, "cannot mount the host's files");
    *out = jb_fd_take(&device);
    return JB_OK;
}

jb_status jb_agent_files_connect(int device, int lane, const char *folder, jb_agent_files **out,
                                 jb_error *err)
{
    jb_agent_files *files = malloc(sizeof *files);
    if (!files || !(files->replies = jb_files_inbox_on(lane)).data) {
        free(files);
        return jb_fail_errno(err, "cannot relay the host's files");
    }
    files->device = device;
    pthread_mutex_init(&files->gate, NULL);
    sem_init(&files->fenced, 0, 0);
    *out = files;
    /* The kernel takes our limits only from a thread that is still root, so wait for the greeting.
     */
    struct stat root;
    if (!start(files) || stat(folder, &root) < 0)
        return jb_fail_errno(err, "cannot reach the host's files");
    return JB_OK;
}

bool jb_agent_files_hold(jb_agent_files *files)
{
    struct fuse_in_header fence = { .len = sizeof fence, .opcode = UINT32_MAX, .unique = FENCE };
    pthread_mutex_lock(&files->gate);
    if (!jb_fd_write(files->replies.lane, jb_bytes_of(&fence, sizeof fence)))
        return false;
    while (sem_wait(&files->fenced) < 0)
        continue;
    return true;
}

void jb_agent_files_release(jb_agent_files *files)
{
    pthread_mutex_unlock(&files->gate);
}

void jb_agent_files_settle(const char *folder)
{
    /* For FUSE a sync only starts the writes. The server answers in order, so a round trip ends
     * after them, and a second after any that waited for an earlier write of the same page. */
    struct statfs space;
    sync();
    if (statfs(folder, &space) == 0)
        (void)statfs(folder, &space);
}
