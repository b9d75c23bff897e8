/* An image's reference, index, manifest and configuration. */
#include "core/oci.h"

#include "core/manifest_apply.h"
#include "fuzz.h"

static void fuzz_config(jb_arena *arena, const jb_json *config)
{
    static const char file[] = "{\"image\": \"a\", \"features\": {\"a\": {}},"
                               " \"remoteEnv\": {\"B\": \"${containerEnv:A}\"}}";
    jb_manifest manifest;
    jb_manifest_scope scope = { .workspace = "/" };
    jb_strings set = { 0 };
    jb_strings passed = { 0 };
    jb_error err;
    REQUIRE(jb_manifest_read(arena, jb_str(file), &manifest, &err) == JB_OK);
    if (jb_manifest_check_features(arena, &manifest, config, &err) == JB_OK)
        REQUIRE(jb_json_get(jb_json_get(config, "config"), "Labels"));
    if (jb_manifest_variables(arena, &manifest, &scope, config, &set, &passed, &err) == JB_OK)
        REQUIRE(set.count > 0 && passed.count == 0);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_oci_reference reference;
    jb_oci_image image;
    jb_oci_image again;
    jb_json *document = NULL;
    const char *digest = NULL;
    jb_error err;
    if (jb_oci_reference_read(arena, jb_arena_text(arena, input), &reference, &err) == JB_OK)
        REQUIRE(*reference.name && (reference.layout || !strchr(reference.name, '@')));
    if (jb_oci_open(arena, input, jb_oci_digest(arena, input), &document, &err) != JB_OK)
        return;
    if (jb_oci_find_tag(document, NULL, &digest, &err) == JB_OK)
        REQUIRE(jb_digest_is_valid(digest));
    if (jb_oci_find_platform(document, "amd64", &digest, &err) == JB_OK)
        REQUIRE(jb_digest_is_valid(digest));
    fuzz_config(arena, document);
    (void)!jb_oci_check_platform(document, "amd64", &err);
    if (jb_oci_image_read(arena, document, &image, &err) != JB_OK)
        return;
    (void)!jb_oci_check_layers(document, &image, &err);
    REQUIRE(jb_oci_image_read(arena, parse(arena, image.as_oci), &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(image.as_oci, again.as_oci));
}
