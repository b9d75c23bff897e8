/* What an environment needs of the OCI image formats, and of Docker's, which differ only in names.
 *
 * Every document is a stranger's. Each is checked against its digest before it is read. */
#pragma once

#include "core/manifest.h"

enum { JB_OCI_MAX_DOCUMENT_BYTES = 4 << 20, JB_OCI_MAX_LAYERS = 256 };

/* NAME[:TAG][@DIGEST] in a registry, or oci:FOLDER[:TAG][@DIGEST]. */
typedef struct {
    bool layout;
    bool loopback;            /* the registry is on this host */
    const char *name;         /* the repository, or the folder */
    const char *tag, *digest; /* either may be NULL */
} jb_oci_reference;

JB_MUST_USE jb_status jb_oci_reference_read(jb_arena *arena, const char *text,
                                            jb_oci_reference *out, jb_error *err);

const char *jb_oci_digest(jb_arena *arena, jb_bytes bytes);

/* Parses a document, unless its bytes have another digest. */
JB_MUST_USE jb_status jb_oci_open(jb_arena *arena, jb_bytes bytes, const char *digest,
                                  jb_json **out, jb_error *err);

/* The digest that a layout's index.json has for `tag`; without one, for its only image. */
JB_MUST_USE jb_status jb_oci_find_tag(const jb_json *index, const char *tag, const char **out,
                                      jb_error *err);

/* The digest of an index's image for Linux on `architecture`. */
JB_MUST_USE jb_status jb_oci_find_platform(const jb_json *index, const char *architecture,
                                           const char **out, jb_error *err);

typedef struct {
    const char *config; /* its digest */
    jb_strings blobs;   /* the digests of that and of the layers */
    uint64_t layer_bytes;
    jb_bytes as_oci; /* a manifest of the same blobs, under OCI's media types */
} jb_oci_image;

JB_MUST_USE jb_status jb_oci_image_read(jb_arena *arena, const jb_json *manifest, jb_oci_image *out,
                                        jb_error *err);

/* Refuses a configuration that lists more or fewer layers than the manifest. */
JB_MUST_USE jb_status jb_oci_check_layers(const jb_json *config, const jb_oci_image *image,
                                          jb_error *err);

/* The index.json of a layout that has this one manifest, as "latest". */
JB_MUST_USE jb_status jb_oci_index_of(jb_arena *arena, jb_bytes manifest, jb_bytes *out,
                                      jb_error *err);

/* Refuses the configuration of an image for another platform. */
JB_MUST_USE jb_status jb_oci_check_platform(const jb_json *config, const char *architecture,
                                            jb_error *err);
