#include "flow/own_key.h"

#include <fcntl.h>

#include "base/number.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "store/store.h"

typedef struct {
    jb_error error;
    jb_public_key key;
} key_answer;

static jb_status prepare_store(jb_public_key *key, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(16 * JB_MIB);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_store_open(&arena, &store, err));
    return jb_store_key(store, true, key, err);
}

static int tell_key(void *unused)
{
    (void)unused;
    key_answer answer = { 0 };
    answer.error.status = prepare_store(&answer.key, &answer.error);
    return !jb_fd_write(JB_CHILD_CHANNEL, jb_bytes_of(&answer, sizeof answer));
}

jb_status jb_own_key_learn(jb_arena *arena, jb_public_key *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int ours = -1;
    JB_AUTO(jb_fd_drop) int theirs = -1;
    JB_TRY(jb_channel_pipe(&ours, &theirs, err));
    int pidfd = -1;
    JB_TRY(jb_child_start((const int[]){ -1, -1, -1, theirs }, tell_key, NULL, &pidfd, err));
    jb_fd_drop(&theirs);
    key_answer answer;
    jb_bytes said = { 0 };
    jb_status status = jb_fd_read(arena, ours, sizeof answer, &said, err);
    jb_child_reap(&pidfd);
    if (status != JB_OK || said.len != sizeof answer)
        return jb_fail(err, JB_E_SYSTEM, "the process that reads this host's key gave no answer");
    memcpy(&answer, said.data, sizeof answer);
    *err = answer.error;
    *out = answer.key;
    return err->status;
}
