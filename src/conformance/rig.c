#include "conformance/rig.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "conformance/scratch.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/socket.h"

enum { SERVERS = 2, PATIENCE_MS = 30 * 60 * 1000, ANSWER_MS = 60 * 1000 };

void jb_words_add(jb_arena *arena, jb_strings *list, const char *const *words)
{
    for (; *words; words++)
        jb_strings_add(arena, list, *words);
}

const char *jb_rig_path(const jb_rig *rig, const char *name)
{
    return jb_path_join(rig->arena, rig->folder, name);
}

static jb_status create(const jb_rig *rig, const char *name, int *out, jb_error *err)
{
    const char *path = jb_rig_path(rig, name);
    JB_TRY(jb_arena_check(rig->arena, err));
    *out = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *out < 0 ? jb_fail_errno(err, "cannot make %.300s", path) : JB_OK;
}

jb_status jb_rig_write(const jb_rig *rig, const char *name, jb_bytes bytes, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    const char *parent = jb_path_parent(rig->arena, jb_rig_path(rig, name));
    if (mkdir(parent, 0700) < 0 && errno != EEXIST)
        return jb_fail_errno(err, "cannot make %.300s", parent);
    JB_TRY(create(rig, name, &fd, err));
    return jb_fd_write(fd, bytes) ? JB_OK : jb_fail_errno(err, "cannot write %s", name);
}

jb_status jb_rig_open(jb_rig *rig, jb_error *err)
{
    static const int endings[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE };
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < JB_COUNT(endings); i++) {
        struct sigaction now;
        if (sigaction(endings[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            sigaddset(&set, endings[i]);
    }
    rig->listeners[0] = rig->listeners[1] = -1;
    rig->interrupts = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (rig->interrupts < 0 || sigprocmask(SIG_BLOCK, &set, NULL) < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return jb_fail_errno(err, "cannot watch for signals");
    for (size_t i = 0; i < SERVERS; i++) {
        jb_peer at = { jb_address_localhost(true), 0 };
        int fd = rig->listeners[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0 || !jb_socket_listen(fd, at) || !jb_socket_name(fd, &at))
            return jb_fail_errno(err, "the live checks cannot listen on 127.0.0.1 (is lo up?)");
        rig->ports[i] = jb_arena_format(rig->arena, "%u", at.port);
    }
    JB_TRY(jb_scratch_make(rig->arena, &rig->folder, err));
    const char *state = jb_rig_path(rig, "state");
    JB_TRY(jb_arena_check(rig->arena, err));
    return setenv("JOULEBOX_HOME", state, 1) < 0 ? jb_fail_errno(err, "cannot set JOULEBOX_HOME")
                                                 : JB_OK;
}

bool jb_rig_interrupted(jb_rig *rig)
{
    struct signalfd_siginfo info;
    if (!rig->interrupted && read(rig->interrupts, &info, sizeof info) == sizeof info)
        rig->interrupted = (int)info.ssi_signo;
    return rig->interrupted;
}

void jb_rig_close(jb_rig *rig)
{
    sigset_t none;
    jb_scratch_drop(&rig->folder);
    jb_fds_drop(rig->listeners, SERVERS);
    jb_fd_drop(&rig->interrupts);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (rig->interrupted)
        raise(rig->interrupted);
}

static void answer(jb_rig *rig, size_t server)
{
    JB_AUTO(jb_fd_drop) int fd = accept4(rig->listeners[server], NULL, NULL, SOCK_CLOEXEC);
    char byte = 0;
    if (fd < 0)
        return;
    rig->calls[server]++;
    if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ANSWER_MS) == 1 && recv(fd, &byte, 1, 0) == 1)
        send(fd, &byte, 1, MSG_NOSIGNAL);
}

/* Serves until the child has ended. */
static jb_status attend(jb_rig *rig, int child, int *status, jb_error *err)
{
    enum { CHILD = SERVERS, INTERRUPTS, WATCHED };
    struct pollfd watched[WATCHED] = {
        { rig->listeners[0], POLLIN, 0 },
        { rig->listeners[1], POLLIN, 0 },
        [CHILD] = { child, POLLIN, 0 },
        [INTERRUPTS] = { rig->interrupts, POLLIN, 0 },
    };
    rig->calls[0] = rig->calls[1] = 0;
    while (!watched[CHILD].revents) {
        int ready = poll(watched, WATCHED, PATIENCE_MS);
        if (ready == 0 || (ready < 0 && errno != EINTR))
            return jb_fail(err, JB_E_SYSTEM, "joulebox did not end in half an hour");
        if (jb_rig_interrupted(rig))
            return jb_fail(err, JB_E_SYSTEM, "interrupted");
        for (size_t i = 0; i < SERVERS; i++)
            if (watched[i].revents)
                answer(rig, i);
    }
    siginfo_t info = { 0 };
    if (waitid(P_PIDFD, (id_t)child, &info, WEXITED | WNOWAIT) < 0)
        return jb_fail_errno(err, "cannot wait for joulebox");
    *status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    return JB_OK;
}

typedef struct {
    const char *folder;
    const char **argv;
} launch;

static int become(void *context)
{
    const launch *wanted = context;
    if (chdir(wanted->folder) == 0 && setenv("PWD", wanted->folder, 1) == 0 &&
        setenv(JB_RIG_VARIABLE, "1", 1) == 0)
        execv(wanted->argv[0], (char *const *)wanted->argv);
    return 127;
}

static const char *last_line(jb_arena *arena, jb_bytes text)
{
    jb_bytes last = jb_str("it said nothing");
    for (jb_bytes line; jb_text_split(&text, '\n', &line);)
        last = line.len ? line : last;
    const char *said = jb_arena_text(arena, last);
    return jb_starts_with(said, "joulebox: ") ? said + strlen("joulebox: ") : said;
}

jb_status jb_rig_read(const jb_rig *rig, const char *name, jb_bytes *out, jb_error *err)
{
    JB_TRY_IN(jb_file_read(rig->arena, AT_FDCWD, jb_rig_path(rig, name), JB_MIB, out, err), err,
              "%s", name);
    return JB_OK;
}

jb_status jb_rig_command(jb_rig *rig, const jb_strings *words, jb_ended *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int printed = -1;
    JB_AUTO(jb_fd_drop) int said = -1;
    launch wanted = { rig->folder, jb_arena_array(rig->arena, words->count + 2, sizeof(char *)) };
    if (jb_rig_interrupted(rig))
        return jb_fail(err, JB_E_SYSTEM, "interrupted");
    JB_TRY(create(rig, "stdout", &printed, err));
    JB_TRY(create(rig, "stderr", &said, err));
    wanted.argv[0] = rig->joulebox;
    for (size_t i = 0; i < words->count; i++)
        wanted.argv[i + 1] = words->items[i];

    int child = -1;
    JB_TRY(jb_child_start((int[]){ -1, printed, said, -1 }, become, &wanted, &child, err));
    jb_status status = attend(rig, child, &out->status, err);
    jb_child_signal(child, SIGKILL); /* its jail ends with it */
    jb_child_reap(&child);
    JB_TRY(status);
    jb_bytes text = { 0 };
    JB_TRY(jb_rig_read(rig, "stderr", &text, err));
    out->said = last_line(rig->arena, text);
    return jb_rig_read(rig, "stdout", &out->out, err);
}
