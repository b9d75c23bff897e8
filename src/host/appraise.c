#include "host/appraise.h"

#include <sys/mman.h>
#include <time.h>

#include "core/tee_wire.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/helper.h"
#include "host/memory_file.h"

static jb_status ask(jb_arena *arena, jb_bytes request, jb_bytes *reply, jb_error *err)
{
    const char *program = NULL;
    JB_TRY(jb_helper_find(arena, JB_TEE_PROGRAM, "hardware evidence needs", &program, err));
    JB_AUTO(jb_fd_drop) int question = jb_memory_file("request", request);
    JB_AUTO(jb_fd_drop) int answer = memfd_create("reply", MFD_CLOEXEC);
    if (question < 0 || answer < 0)
        return jb_fail_errno(err, "cannot hand the evidence to " JB_TEE_PROGRAM);

    JB_AUTO(jb_helper_reap) jb_helper helper = JB_NO_HELPER;
    JB_TRY(jb_helper_spawn(program, &helper, err));
    uint8_t signal = 0;
    if (!jb_helper_post(&helper, &signal, sizeof signal, (int[]){ question, answer }, 2, 0) ||
        !jb_helper_hear(&helper, &signal, sizeof signal, 0))
        return jb_helper_blame(program, err);
    if (lseek(answer, 0, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot read the reply of " JB_TEE_PROGRAM);
    return jb_fd_read(arena, answer, JB_TEE_MAX_MESSAGE_BYTES, reply, err);
}

jb_status jb_tee_appraise(jb_arena *arena, const jb_tee_evidence *evidence,
                          const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    jb_tee_policy dated = *policy;
    if (dated.at_s == 0)
        dated.at_s = time(NULL);
    jb_buffer request = jb_buffer_in(arena);
    jb_tee_request_write(&request, evidence, &dated);
    JB_TRY(jb_arena_check(arena, err));
    jb_bytes reply = { 0 };
    JB_TRY(ask(arena, jb_buffer_bytes(&request), &reply, err));
    return jb_tee_reply_read(arena, reply, out, err);
}
