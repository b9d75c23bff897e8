#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/number.h"
#include "base/text.h"
#include "engine/microvm/parking_wire.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/engine.h"
#include "supervisor/parking_state.h"

enum { LISTENER, NEWS, IMAGE };
enum { PIPE_BYTES = 1 << 20 };

jb_status jb_parking_open(jb_parking *parking, const jb_jail *jail, const char *exchange_path,
                          jb_error *err)
{
    if (!parking)
        return JB_OK;
    jb_folder *folder = &parking->folder;
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    unlinkat(folder->fd, JB_PARKING_SOCKET, 0);
    if ((parking->listener = jb_parking_socket(folder->fd, true)) < 0)
        return jb_folder_fail(folder, "listen at", JB_PARKING_SOCKET, err);
    if (parking->refusal)
        return JB_OK;
    jb_arena *arena = parking->arena;
    JB_TRY(jb_engine_fifo(arena, jail, exchange_path, JB_VM_PARK_ASKS, &parking->asks, err));
    JB_TRY(jb_engine_fifo(arena, jail, exchange_path, JB_VM_PARK_NEWS, &parking->news, err));
    return jb_engine_fifo(arena, jail, exchange_path, JB_VM_PARK_IMAGE, &parking->image, err);
}

void jb_parking_waits(const jb_parking *parking, struct pollfd waits[JB_PARKING_WAITS])
{
    bool idle = parking && parking->asker < 0 && !parking->waking;
    bool saving = parking && parking->draft >= 0 && !parking->parked;
    waits[LISTENER] = (struct pollfd){ idle ? parking->listener : -1, POLLIN, 0 };
    waits[NEWS] =
        (struct pollfd){ saving || (parking && parking->waking) ? parking->news : -1, POLLIN, 0 };
    waits[IMAGE] = (struct pollfd){ saving ? parking->image : -1, POLLIN, 0 };
}

/* A monitor that does not read these has been taken over, and the limits end it. */
static void ask(const jb_parking *parking, uint8_t what)
{
    (void)!write(parking->asks, &what, 1);
}

static void refuse(jb_parking *parking, const char *why)
{
    send(parking->asker, why, strlen(why), MSG_DONTWAIT | MSG_NOSIGNAL);
    jb_fd_drop(&parking->asker);
    jb_fd_drop(&parking->draft);
    unlinkat(parking->folder.fd, JB_PARKED_DRAFT, 0);
}

static void begin(jb_parking *parking)
{
    struct stat info;
    jb_error why;
    if ((parking->asker = accept4(parking->listener, NULL, NULL, SOCK_CLOEXEC)) < 0)
        return;
    parking->draft_bytes = 0;
    parking->draft_errno = 0;
    fcntl(parking->image, F_SETPIPE_SZ, PIPE_BYTES); /* only for speed */
    if (parking->refusal)
        refuse(parking, parking->refusal);
    else if (jb_folder_open(&parking->folder, JB_PARKED_DRAFT, O_WRONLY | O_CREAT | O_TRUNC,
                            &parking->draft, &info, &why) != JB_OK)
        refuse(parking, why.text);
    else
        ask(parking, JB_ASK_TO_PARK);
}

/* Takes a whole pipe's worth at most. After a failure it is dropped, so that the monitor gets to
 * the end and hears of it. */
static void pour(jb_parking *parking)
{
    uint8_t block[65536];
    int most = fcntl(parking->image, F_GETPIPE_SZ);
    for (ssize_t got; most > 0 && (got = read(parking->image, block, sizeof block)) > 0;
         most -= (int)got) {
        parking->draft_bytes += (uint64_t)got;
        if (!parking->draft_errno && parking->draft_bytes > parking->image_max_bytes)
            parking->draft_errno = EFBIG;
        if (!parking->draft_errno && !jb_fd_write(parking->draft, jb_bytes_of(block, (size_t)got)))
            parking->draft_errno = errno;
    }
}

/* The image is followed by what is left of each limit, in place of any earlier account. */
static jb_status write_facts(jb_parking *parking, const jb_usage *usage, const jb_reading *reading,
                             jb_error *err)
{
    const jb_grants *grants = parking->grants;
    jb_parked *facts = &parking->facts;
    facts->cpu_time_ms = jb_left(grants->compute.cpu_time_ms, usage->cpu_us / 1000 + 1);
    facts->wall_time_ms = jb_left(grants->compute.wall_time_ms, usage->wall_us / 1000 + 1);
    facts->energy_budget_uj = jb_left(grants->compute.energy_budget_uj, reading->charged_uj);
    if (lseek(parking->draft, (off_t)parking->draft_bytes, SEEK_SET) < 0)
        return jb_folder_fail(&parking->folder, "write", JB_PARKED_DRAFT, err);
    JB_TRY_IN(jb_parked_append(parking->arena, parking->draft, facts, err), err, "its memory");
    if (ftruncate(parking->draft, lseek(parking->draft, 0, SEEK_CUR)) < 0)
        return jb_folder_fail(&parking->folder, "write", JB_PARKED_DRAFT, err);
    return JB_OK;
}

/* All that needs room on the disk is done while the unit could still go on. */
static jb_status secure(jb_parking *parking, jb_limits *limits, jb_error *err)
{
    const jb_folder *folder = &parking->folder;
    errno = parking->draft_errno;
    if (errno)
        return jb_folder_fail(folder, "write", JB_PARKED_DRAFT, err);
    JB_TRY(write_facts(parking, &limits->usage, &limits->reading, err));
    /* No limit is watched meanwhile. What the unit wrote to this file system is synced too. */
    if (!jb_jail_hold(limits->jail, true))
        return jb_fail_errno(err, "cannot hold the jail");
    jb_status status =
        syncfs(parking->draft) == 0 ? JB_OK : jb_folder_fail(folder, "sync", JB_PARKED_DRAFT, err);
    if (!jb_jail_hold(limits->jail, false))
        jb_jail_end(limits->jail);
    return status;
}

static void hear_saved(jb_parking *parking, jb_limits *limits, bool ending)
{
    jb_error why;
    parking->parked = !ending && secure(parking, limits, &why) == JB_OK;
    ask(parking, parking->parked ? JB_ASK_YES : JB_ASK_NO);
    if (!parking->parked)
        refuse(parking, ending ? "it is being ended" : why.text);
}

static bool spend(const jb_parking *parking)
{
    bool spent = unlinkat(parking->folder.fd, JB_PARKED_FILE, 0) == 0;
    fsync(parking->folder.fd);
    return spent;
}

/* Its image fits the workspace no more, once it has gone on. */
static void hear_waking(jb_parking *parking, bool ending)
{
    parking->waking = ending || !spend(parking);
    ask(parking, parking->waking ? JB_ASK_NO : JB_ASK_YES);
}

void jb_parking_step(jb_parking *parking, const struct pollfd waits[JB_PARKING_WAITS],
                     jb_limits *limits, bool ending)
{
    jb_park_news news;
    if (waits[LISTENER].revents)
        begin(parking);
    bool heard = waits[NEWS].revents && read(parking->news, &news, sizeof news) == sizeof news;
    if (waits[IMAGE].revents || (heard && parking->draft >= 0))
        pour(parking);
    if (!heard)
        return;
    news.text[sizeof news.text - 1] = '\0';
    if (parking->waking) {
        hear_waking(parking, ending);
    } else if (news.kind == JB_PARK_SAVED) {
        parking->facts.terminal = news.wants_terminal;
        hear_saved(parking, limits, ending);
    } else {
        refuse(parking, *news.text ? jb_text_printable_in(parking->arena, news.text) : "refused");
    }
}

/* Only now, when the jail has ended: a monitor that was taken over may have let the unit run on
 * since its image was made, and that time is not to be had twice. */
static jb_status keep(jb_parking *parking, const jb_run *run, jb_error *err)
{
    const jb_folder *folder = &parking->folder;
    JB_TRY(write_facts(parking, &run->usage, &run->reading, err));
    if (fsync(parking->draft) < 0 ||
        renameat(folder->fd, JB_PARKED_DRAFT, folder->fd, JB_PARKED_FILE) < 0)
        return jb_folder_fail(folder, "keep", JB_PARKED_FILE, err);
    fsync(folder->fd);
    return JB_OK;
}

void jb_parking_conclude(jb_parking *parking, jb_run *run)
{
    jb_error why;
    if (!parking)
        return;
    if (run->outcome.kind == JB_TERMINATED && run->outcome.breach != JB_BREACH_CANCELLED) {
        if (parking->waking && run->outcome.breach != JB_BREACH_MEMORY) /* which no try uses up */
            spend(parking);
    } else if (parking->parked) {
        run->outcome = jb_outcome_of(JB_BREACH_CANCELLED, 0);
        if (keep(parking, run, &why) != JB_OK)
            jb_strings_add(parking->arena, &run->notes,
                           jb_arena_format(parking->arena, "its process is lost: %s", why.text));
    }
}

void jb_parking_close(jb_parking *parking)
{
    if (!parking)
        return;
    unlinkat(parking->folder.fd, JB_PARKED_DRAFT, 0);
    unlinkat(parking->folder.fd, JB_PARKING_SOCKET, 0);
    int *fds[] = { &parking->listener, &parking->asker, &parking->asks,     &parking->news,
                   &parking->image,    &parking->draft, &parking->folder.fd };
    for (size_t i = 0; i < JB_COUNT(fds); i++)
        jb_fd_drop(fds[i]);
}
