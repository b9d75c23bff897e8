/* The steps of getting an image. Private to flow/image*.c. */
#pragma once

#include "flow/image.h"

/* skopeo runs as the user, with their registries, logins and signature policy. Each function
 * leaves it to the caller to check what comes. */

/* The manifest or index with that digest; or with none, the one that the reference's tag has. */
JB_MUST_USE jb_status jb_skopeo_inspect(jb_arena *arena, const jb_oci_reference *registry,
                                        const char *digest, jb_bytes *out, jb_error *err);

/* Copies the blobs of the manifest `digest` to the new `folder`, each named by its hex digits. For
 * a layout, `from` names one that has only that image. It is stopped when more comes than the
 * manifest's `layer_bytes` and the documents can account for. */
JB_MUST_USE jb_status jb_skopeo_copy(jb_arena *arena, const jb_oci_reference *from,
                                     const char *digest, const char *folder, uint64_t layer_bytes,
                                     jb_error *err);

/* Has umoci unpack the layout DRAFT/layout as DRAFT/out/tree, in a jail that may write only in
 * DRAFT/out. It is stopped once the disk has lost more than `most_bytes`. */
JB_MUST_USE jb_status jb_image_unpack(jb_arena *arena, const char *draft, uint64_t most_bytes,
                                      jb_error *err);

/* The last line of what a program complained of. */
const char *jb_last_complaint(jb_arena *arena, int fd);
