#include "holder/serve.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/number.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/helper.h"
#include "keys/holder_protocol.h"

enum { PIN_MAX_BYTES = 255 };

static jb_status check_pin_file(const char *path, int fd, jb_error *err)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return jb_fail_errno(err, "cannot open the PIN file %.300s", path);
    if (!S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_DENIED,
                       "the PIN file %.300s is not a plain file, which each run could read again",
                       path);
    if ((info.st_uid != geteuid() && info.st_uid != 0) || (info.st_mode & (S_IWGRP | S_IRWXO)) ||
        (info.st_uid != 0 && (info.st_mode & S_IRWXG)))
        return jb_fail(err, JB_E_DENIED,
                       "the PIN file %.300s is open to other users: own it and `chmod 600` it",
                       path);
    if (info.st_nlink > 1)
        return jb_fail(err, JB_E_DENIED,
                       "the PIN file %.300s has a second hard link, by which a unit could read it: "
                       "remove that link, which `find -samefile` finds",
                       path);
    return JB_OK;
}

jb_status jb_holder_read_pin(jb_holder_call *call, jb_error *err)
{
    const char *path = call->record.pin_file;
    jb_pin *pin = &call->pin;
    if (!path)
        return JB_OK;
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    JB_TRY(check_pin_file(path, fd, err));
    ssize_t got = read(fd, pin->bytes, sizeof pin->bytes);
    if (got < 0)
        return jb_fail_errno(err, "cannot read the PIN file %.300s", path);
    size_t len = (size_t)got;
    bool cut = len == sizeof pin->bytes;
    if (len >= 3 && memcmp(pin->bytes, "\xef\xbb\xbf", 3) == 0)
        memmove(pin->bytes, pin->bytes + 3, len -= 3);
    while (len && (pin->bytes[len - 1] == '\n' || pin->bytes[len - 1] == '\r'))
        len--;
    /* A device counts wrong PINs, so one that is plainly misread is not tried. */
    if (!len || cut || len > PIN_MAX_BYTES || memchr(pin->bytes, '\n', len) ||
        memchr(pin->bytes, '\0', len))
        return jb_fail(err, JB_E_MALFORMED,
                       "the PIN file %.300s must hold one line of UTF-8, of 1 to %d bytes", path,
                       PIN_MAX_BYTES);
    pin->len = len;
    return JB_OK;
}

jb_status jb_holder_take_turn(const jb_holder_call *call, jb_error *err)
{
    return flock(call->turn, LOCK_EX) == 0 ? JB_OK
                                           : jb_fail_errno(err, "cannot wait for other runs");
}

static jb_status sign(const jb_holder_driver *driver, void *device, int file,
                      jb_holder_answer *answer, jb_error *err)
{
    struct stat info;
    void *data = fstat(file, &info) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return jb_fail_errno(err, "cannot read the message");
    jb_status status =
        driver->sign(device, jb_bytes_of(data, (size_t)info.st_size), answer->signature, err);
    munmap(data, (size_t)info.st_size);
    return status;
}

static jb_status take_record(int file, bool draft, jb_holder_call *call, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(jb_fd_read(call->arena, file, JB_HELD_RECORD_MAX_BYTES, &text, err));
    JB_TRY(jb_held_record_read(call->arena, text, draft, &call->record, err));
    for (size_t i = 0; i < call->record.variables.count; i++) {
        const char *setting = call->record.variables.items[i];
        const char *name = jb_arena_text(call->arena, jb_bytes_of(setting, strcspn(setting, "=")));
        if (setenv(name, setting + strlen(name) + 1, 1) < 0)
            return jb_fail_errno(err, "cannot set %.100s", name);
    }
    return JB_OK;
}

static jb_status give_record(int file, const jb_holder_call *call, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_TRY(jb_held_record_write(call->arena, &call->record, &text, err));
    if (ftruncate(file, 0) < 0 || lseek(file, 0, SEEK_SET) < 0 || !jb_fd_write(file, text))
        return jb_fail_errno(err, "cannot write the key's record");
    return JB_OK;
}

static void call_drop(jb_holder_call *call)
{
    sodium_memzero(&call->pin, sizeof call->pin);
}

static jb_status begin(const jb_holder_driver *driver, void *device, uint32_t verb,
                       const int fds[2], jb_holder_answer *answer, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(16 * JB_MIB);
    JB_AUTO(call_drop)
    jb_holder_call call = { &arena, .turn = fds[1], .successor = verb == JB_HOLDER_SUCCEED };
    JB_TRY(take_record(fds[0], verb != JB_HOLDER_OPEN, &call, err));
    if (verb == JB_HOLDER_OPEN)
        return driver->open(device, &call, err);
    JB_TRY(driver->make(device, &call, err));
    answer->adopted = call.adopted;
    return give_record(fds[0], &call, err);
}

int jb_holder_serve(const jb_holder_driver *driver, void *device)
{
    /* No core dump, and no other process of the user's, gets the PIN or a seed from here. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || fcntl(JB_HELPER_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fprintf(stderr, "%s is started by joulebox: see `joulebox key --help`\n", driver->name);
        return 2;
    }
    jb_holder_request request;
    bool open = false;
    for (int fds[2] = { -1, -1 }; jb_helper_receive(&request, sizeof request, fds) > 0;) {
        jb_error err = { .text = "the request is out of turn" };
        jb_holder_answer answer = { 0 };
        if (open == (request.verb == JB_HOLDER_SIGN))
            answer.done = (open ? sign(driver, device, fds[0], &answer, &err)
                                : begin(driver, device, request.verb, fds, &answer, &err)) == JB_OK;
        open = true;
        jb_fd_drop(&fds[0]);
        jb_fd_drop(&fds[1]);
        if (!answer.done)
            snprintf(answer.complaint, sizeof answer.complaint, "%.699s", err.text);
        if (send(JB_HELPER_CONTROL_FD, &answer, sizeof answer, MSG_NOSIGNAL) < 0 || !answer.done)
            break;
    }
    driver->close(device);
    return 0;
}
