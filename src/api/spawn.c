/* Starts the program as core/embedding.h describes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "api/request.h"
#include "core/embedding.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/memory_file.h"

typedef struct {
    int fds[JB_EMBEDDED_FDS];
} handover;

static void handover_drop(handover *given)
{
    jb_fds_drop(given->fds, JB_EMBEDDED_FDS);
}

int jb_api_fd_raise(int fd)
{
    if (fd < 0 || fd >= JB_EMBEDDED_FDS)
        return fd;
    int raised = fcntl(fd, F_DUPFD_CLOEXEC, JB_EMBEDDED_FDS);
    jb_fd_drop(&fd);
    return raised;
}

/* The program that was built or installed with this library, wherever the two have been moved. */
static joulebox_status find_program(jb_arena *arena, const char **out, joulebox_error *err)
{
    static const char anchor = 0;
    const char *named = secure_getenv("JOULEBOX_PROGRAM");
    if (named && *named) {
        *out = named;
        return JOULEBOX_OK;
    }
    Dl_info info;
    void *library = NULL;
    char folder[PATH_MAX];
    if (!dladdr1(&anchor, &info, &library, RTLD_DL_LINKMAP) ||
        dlinfo(library, RTLD_DI_ORIGIN, folder) != 0)
        return jb_api_fail(err, JOULEBOX_E_SYSTEM,
                           "cannot tell where libjoulebox is: set JOULEBOX_PROGRAM");
    const char *places[] = {
        jb_arena_format(arena, "%s/joulebox", folder),
        jb_arena_format(arena, "%s/" JB_LIB_TO_BIN "/joulebox", folder),
    };
    for (size_t i = 0; i < JB_COUNT(places); i++) {
        struct stat found;
        if (stat(places[i], &found) == 0 && S_ISREG(found.st_mode)) {
            *out = places[i];
            return JOULEBOX_OK;
        }
    }
    return jb_api_fail(err, JOULEBOX_E_SYSTEM,
                       "the joulebox program is not at %.500s: install it with the library, or set "
                       "JOULEBOX_PROGRAM to its path",
                       places[1]);
}

static int part_ends(const int ends[2], int *ours)
{
    *ours = jb_api_fd_raise(ends[0]);
    JB_AUTO(jb_fd_drop) int theirs = jb_api_fd_raise(ends[1]);
    return *ours >= 0 && fcntl(*ours, F_SETFL, O_NONBLOCK) == 0 ? jb_fd_take(&theirs) : -1;
}

/* What the program gets as descriptor `number`, or -1. */
static int open_for(const joulebox_request *request, int number, jb_api_child *child)
{
    int ends[2];
    if (number == JB_EMBEDDED_CHANNEL_FD)
        return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
                   ? -1
                   : part_ends(ends, &child->channel);
    if (number < JB_API_STREAMS && request->streams[number] >= 0)
        return fcntl(request->streams[number], F_DUPFD_CLOEXEC, JB_EMBEDDED_FDS);
    if (number == JOULEBOX_STDOUT || number == JOULEBOX_STDERR)
        return pipe2(ends, O_CLOEXEC) < 0 ? -1 : part_ends(ends, &child->captured[number]);
    jb_bytes bytes = number == JOULEBOX_STDIN ? request->input : request->grants;
    return jb_api_fd_raise(bytes.len ? jb_memory_file("joulebox", bytes)
                                     : open("/dev/null", O_RDONLY | O_CLOEXEC));
}

static char *const *command_line(jb_arena *arena, const joulebox_request *request)
{
    jb_strings words = { 0 };
    jb_strings_add(arena, &words, "joulebox");
    jb_strings_add(arena, &words, request->command ?: JB_EMBEDDED_COMMAND);
    jb_strings_add_all(arena, &words, &request->options);
    jb_strings_add(arena, &words, "--");
    jb_strings_add_all(arena, &words, &request->argv);
    jb_strings_add(arena, &words, NULL);
    return (char *const *)words.items;
}

/* posix_spawn runs none of the caller's fork or signal handlers, and copies none of its memory. */
static int start(const char *program, char *const *argv, const handover *given, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    for (int number = 0; !cause && number < JB_EMBEDDED_FDS; number++)
        cause = posix_spawn_file_actions_adddup2(&actions, given->fds[number], number);
    if (!cause)
        cause = posix_spawn(pid, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

joulebox_status jb_api_spawn(const joulebox_request *request, jb_api_child *out,
                             joulebox_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(SIZE_MAX);
    const char *program = NULL;
    joulebox_status status = find_program(&arena, &program, err);
    if (status != JOULEBOX_OK)
        return status;
    char *const *argv = command_line(&arena, request);
    if (arena.failed)
        return jb_api_no_memory(err);
    const jb_api_child none = { -1, -1, { -1, -1, -1 } };
    JB_AUTO(jb_api_child_drop) jb_api_child child = none;
    JB_AUTO(handover_drop) handover given = { { -1, -1, -1, -1, -1 } };
    for (int number = 0; number < JB_EMBEDDED_FDS; number++) {
        given.fds[number] = open_for(request, number, &child);
        if (given.fds[number] < 0)
            return jb_api_fail(err, JOULEBOX_E_SYSTEM, "cannot open the run's streams: %m");
    }
    pid_t pid = 0;
    errno = start(program, argv, &given, &pid);
    if (errno == E2BIG)
        return jb_api_fail(err, JOULEBOX_E_REFUSED,
                           "the arguments are too long: give large data as input");
    if (errno)
        return jb_api_fail(err, JOULEBOX_E_SYSTEM, "cannot start %.500s: %m", program);
    handover_drop(&given); /* so that a descriptor is free */
    child.pidfd = jb_api_fd_raise((int)syscall(SYS_pidfd_open, pid, 0));
    *out = child;
    child = none;
    return JOULEBOX_OK;
}

void jb_api_child_drop(jb_api_child *child)
{
    jb_fd_drop(&child->channel);
    jb_fds_drop(child->captured, JB_API_STREAMS);
    /* It fails if the caller ignores SIGCHLD or reaps its children itself; nothing rests on it. */
    jb_child_wait(child->pidfd, 0);
    jb_fd_drop(&child->pidfd);
}
