#include "keys/held.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/number.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/memory_file.h"
#include "keys/holder_protocol.h"

#define TURN_FILE "device.lock"

/* No other message that the key signs starts like this one. */
#define PROOF_PREFIX "joulebox key check 1:"

enum { FAREWELL_MS = 500 };

/* The program logs out when its socket closes, which spares a network HSM a dead session. */
static void dismiss(jb_helper *helper)
{
    jb_fd_drop(&helper->control);
    if (helper->process >= 0)
        (void)!poll(&(struct pollfd){ helper->process, POLLIN, 0 }, 1, FAREWELL_MS);
    jb_helper_reap(helper);
}

static jb_status fill(jb_bytes content, int *out, jb_error *err)
{
    *out = jb_memory_file("joulebox-key", content);
    return *out < 0 ? jb_fail_errno(err, "cannot pass a request on") : JB_OK;
}

/* After a failure the program is gone. A wait that ran out is JB_E_SYSTEM with ETIMEDOUT. */
static jb_status ask(const jb_held *held, jb_holder_verb verb, const int *fds, size_t fd_count,
                     jb_holder_answer *answer, jb_error *err)
{
    jb_holder_request request = { verb };
    if (!jb_helper_post(held->helper, &request, sizeof request, fds, fd_count, 0) ||
        !jb_helper_hear(held->helper, answer, sizeof *answer, 0)) {
        bool late = errno == EAGAIN;
        jb_helper_reap(held->helper);
        if (!late)
            return jb_fail(err, JB_E_SYSTEM,
                           "the program that talks to it ended: the vendor's library crashed, or "
                           "one that the program needs is not installed");
        jb_error_set(err, JB_E_SYSTEM,
                     "no answer within %" PRIu64 " ms: check the device, or allow it longer with "
                     "--timeout, which is timeout_ms in key.json",
                     held->record.timeout_ms);
        err->os_errno = ETIMEDOUT;
        return JB_E_SYSTEM;
    }
    if (answer->done)
        return JB_OK;
    dismiss(held->helper);
    return jb_fail(err, JB_E_SYSTEM, "%.*s", (int)sizeof answer->complaint, answer->complaint);
}

static jb_status spawn(jb_arena *arena, const jb_held *held, jb_error *err)
{
    bool tpm = held->record.holder == JB_HOLDER_TPM;
    const char *program = NULL;
    if (jb_helper_find(arena, tpm ? JB_TPM_PROGRAM : JB_PKCS11_PROGRAM, "it needs", &program,
                       err) != JB_OK)
        return jb_error_append(err, "it is built where %s is installed",
                               tpm ? "libtss2-dev" : "libp11-kit-dev");
    JB_TRY(jb_helper_spawn(program, held->helper, err));
    uint64_t ms = held->record.timeout_ms;
    struct timeval patience = { (time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000) };
    if (setsockopt(held->helper->control, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0)
        return JB_OK;
    jb_error_set_errno(err, "cannot bound the wait for it");
    jb_helper_reap(held->helper);
    return JB_E_SYSTEM;
}

/* Starts the program, and gives it the record in `*file`, which the caller closes. */
static jb_status start(const jb_held *held, jb_holder_verb verb, int *file,
                       jb_holder_answer *answer, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    JB_AUTO(jb_fd_drop) int turn = -1;
    struct stat info;
    jb_bytes text = { 0 };
    JB_TRY(jb_held_record_write(&arena, &held->record, &text, err));
    JB_TRY(fill(text, file, err));
    JB_TRY(jb_folder_open(held->folder, TURN_FILE, O_RDWR | O_CREAT, &turn, &info, err));
    JB_TRY(spawn(&arena, held, err));
    return ask(held, verb, (int[]){ *file, turn }, 2, answer, err);
}

static jb_status get_signature(const jb_held *held, jb_bytes message, jb_holder_answer *answer,
                               jb_error *err)
{
    JB_AUTO(jb_fd_drop) int file = -1;
    JB_AUTO(jb_fd_drop) int record = -1;
    JB_TRY(fill(message, &file, err));
    /* A session may not outlast a long run, so one that was open before gets a second chance. */
    if (held->helper->process >= 0) {
        jb_status status = ask(held, JB_HOLDER_SIGN, &file, 1, answer, err);
        if (status == JB_OK || err->os_errno == ETIMEDOUT)
            return status;
    }
    JB_TRY(start(held, JB_HOLDER_OPEN, &record, answer, err));
    return ask(held, JB_HOLDER_SIGN, &file, 1, answer, err);
}

static jb_status sign(const jb_signer *signer, jb_bytes message,
                      uint8_t signature[JB_SIGNATURE_BYTES], jb_error *err)
{
    const jb_held *held = (const jb_held *)signer;
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_holder_answer answer = { 0 };
    jb_status status = get_signature(held, message, &answer, err);
    /* A faulty Ed25519 signature beside a sound one gives the key away, so none may get out. */
    if (status == JB_OK &&
        !jb_signature_holds(&signer->key, message,
                            jb_bytes_of(answer.signature, sizeof answer.signature)))
        status = jb_fail(err, JB_E_SYSTEM,
                         "it gave a signature that does not verify: the device is faulty, or holds "
                         "another key now; `joulebox key rotate` makes a new one");
    JB_TRY_IN(status, err, "the key %s", jb_held_record_place(&arena, &held->record));
    memcpy(signature, answer.signature, sizeof answer.signature);
    return JB_OK;
}

jb_held *jb_held_new(jb_arena *arena, const jb_folder *folder, const jb_held_record *record)
{
    jb_held *held = jb_arena_raw(arena, sizeof *held);
    jb_helper *helper = jb_arena_raw(arena, sizeof *helper);
    if (!held || !helper)
        return NULL;
    *helper = JB_NO_HELPER;
    *held = (jb_held){ { record->key, sign }, *record, folder, helper };
    return held;
}

void jb_held_drop(jb_held **held)
{
    if (*held)
        dismiss((*held)->helper);
    *held = NULL;
}

jb_status jb_held_prove(const jb_held *held, jb_error *err)
{
    enum { FRESH_BYTES = 32 };
    uint8_t message[sizeof PROOF_PREFIX + FRESH_BYTES] = PROOF_PREFIX;
    uint8_t signature[JB_SIGNATURE_BYTES];
    if (getentropy(message + sizeof PROOF_PREFIX, FRESH_BYTES) < 0)
        return jb_fail_errno(err, "cannot get random bytes");
    return sign(&held->signer, jb_bytes_of(message, sizeof message), signature, err);
}

jb_status jb_held_make(jb_arena *arena, const jb_folder *folder, const jb_held_record *draft,
                       bool successor, jb_held_record *out, bool *adopted, jb_error *err)
{
    JB_AUTO(jb_held_drop) jb_held *held = jb_held_new(arena, folder, draft);
    JB_AUTO(jb_fd_drop) int file = -1;
    jb_holder_answer answer = { 0 };
    jb_bytes text = { 0 };
    jb_held_record record;
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY_IN(start(held, successor ? JB_HOLDER_SUCCEED : JB_HOLDER_MAKE, &file, &answer, err), err,
              "cannot make a key %s",
              draft->holder == JB_HOLDER_TPM ? "for the TPM" : "in the token");
    jb_held_drop(&held);
    if (lseek(file, 0, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot read the new key's record");
    JB_TRY(jb_fd_read(arena, file, JB_HELD_RECORD_MAX_BYTES, &text, err));
    JB_TRY_IN(jb_held_record_read(arena, text, false, &record, err), err, "the new key's record");
    /* By a fresh program, from the record alone, as every run will. */
    held = jb_held_new(arena, folder, &record);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_held_prove(held, err));
    *out = record;
    *adopted = answer.adopted;
    return JB_OK;
}
