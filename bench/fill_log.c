/* Makes the log in $JOULEBOX_HOME long, through the store's own interface: each new record is the
 * last real run, sealed again with the next sequence number.
 *
 *     fill-log COUNT */
#include <err.h>
#include <stdlib.h>

#include "sample.h"

typedef struct {
    const jb_record *sample;
    jb_arena *arena;
} resealer;

static jb_status seal_again(void *context, const jb_signer *signer, jb_log_place place,
                            jb_bytes *bundle, jb_id *attestation_id, jb_error *error)
{
    const resealer *self = context;
    return jb_sample_seal(self->arena, self->sample, signer, place.sequence, bundle, attestation_id,
                          error);
}

static jb_status fill(long count, jb_error *error)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_BUNDLE_MAX_BYTES);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_record sample;
    JB_TRY(jb_sample_load(&arena, &sample, error));
    JB_TRY(jb_store_open(&arena, &store, error));
    for (long i = 0; i < count; i++) {
        JB_AUTO(jb_arena_drop) jb_arena one_run = jb_arena_capped(JB_BUNDLE_MAX_BYTES);
        resealer context = { &sample, &one_run };
        JB_TRY(jb_store_record(store, 0, seal_again, &context, &sample.details, error));
    }
    return JB_OK;
}

int main(int argc, char **argv)
{
    jb_error error;
    if (argc != 2)
        errx(2, "usage: fill-log COUNT");
    if (fill(strtol(argv[1], NULL, 10), &error) != JB_OK)
        errx(1, "%s", error.text);
    return 0;
}
