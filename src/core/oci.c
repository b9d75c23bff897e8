#include "core/oci.h"

#include <sodium.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/encoding.h"
#include "codec/json_peek.h"
#include "codec/json_shape.h"

#define OCI_TYPE "application/vnd.oci.image."
#define TAG_KEY "org.opencontainers.image.ref.name"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static bool names_loopback(jb_arena *arena, const char *name)
{
    const char *host = jb_arena_text(arena, jb_bytes_of(name, strcspn(name, "/")));
    const char *port = strrchr(host, ':');
    if (port && consists_of(port + 1, "0123456789"))
        host = jb_arena_text(arena, jb_bytes_of(host, (size_t)(port - host)));
    return strchr(name, '/') && jb_text_lists(jb_str("localhost 127.0.0.1 [::1]"), ' ', host);
}

jb_status jb_oci_reference_read(jb_arena *arena, const char *text, jb_oci_reference *out,
                                jb_error *err)
{
    if (strstr(text, "${"))
        return jb_fail(err, JB_E_MALFORMED,
                       "with a variable in it, one id would stand for many images: write it out");
    jb_oci_reference found = { .layout = jb_starts_with(text, "oci:"),
                               .digest = jb_reference_digest(text) };
    const char *name = text + (found.layout ? strlen("oci:") : 0);
    if (found.digest)
        name = jb_arena_text(arena, jb_bytes_of(name, (size_t)(found.digest - 1 - name)));
    const char *slash = strrchr(name, '/');
    if (strchr(slash ? slash : name, '@'))
        return jb_fail(err, JB_E_MALFORMED, "a digest is sha256: and 64 lower-case hex digits");
    const char *colon = strchr(slash ? slash : name, ':');
    found.tag = colon ? colon + 1 : NULL;
    found.name = colon ? jb_arena_text(arena, jb_bytes_of(name, (size_t)(colon - name))) : name;
    found.loopback = !found.layout && names_loopback(arena, found.name);
    JB_TRY(jb_arena_check(arena, err));
    bool plain =
        consists_of(found.name, WORD ":/[]") && found.name[0] != '/' && !strstr(name, "//");
    if ((found.tag && !consists_of(found.tag, WORD)) || !(found.layout ? *found.name != 0 : plain))
        return jb_fail(err, JB_E_MALFORMED,
                       "expected REGISTRY/NAME or oci:FOLDER, then :TAG or @sha256:DIGEST");
    *out = found;
    return JB_OK;
}

const char *jb_oci_digest(jb_arena *arena, jb_bytes bytes)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, bytes.data, bytes.len);
    return jb_arena_format(arena, "sha256:%s", jb_hex(arena, jb_bytes_of(hash, sizeof hash)));
}

jb_status jb_oci_open(jb_arena *arena, jb_bytes bytes, const char *digest, jb_json **out,
                      jb_error *err)
{
    const char *found = jb_oci_digest(arena, bytes);
    JB_TRY(jb_arena_check(arena, err));
    if (strcmp(found, digest) != 0)
        return jb_fail(err, JB_E_DENIED, "what was served as %s has the digest %s", digest, found);
    JB_TRY_IN(jb_json_parse_foreign(arena, bytes, out, err), err, "%s", digest);
    return JB_OK;
}

static const jb_json *first_of(const jb_json *object, const char *key)
{
    const jb_json *list = jb_json_get(object, key);
    return list && list->kind == JB_JSON_ARRAY ? list->first : NULL;
}

/* A digest becomes the name of a file. */
static jb_status read_digest(const jb_json *descriptor, const char **out, jb_error *err)
{
    const char *digest = jb_json_peek_text(descriptor, "digest");
    if (!jb_digest_is_valid(digest))
        return jb_fail(err, JB_E_MALFORMED, "\"%.100s\" is not a SHA-256 digest", digest);
    *out = digest;
    return JB_OK;
}

jb_status jb_oci_find_tag(const jb_json *index, const char *tag, const char **out, jb_error *err)
{
    const jb_json *first = first_of(index, "manifests");
    if (!tag && first && !first->next)
        return read_digest(first, out, err);
    tag = tag ? tag : "latest";
    for (const jb_json *each = first; each; each = each->next)
        if (strcmp(jb_json_peek_text(jb_json_get(each, "annotations"), TAG_KEY), tag) == 0)
            return read_digest(each, out, err);
    return jb_fail(err, JB_E_DENIED, "the layout has no tag \"%.200s\": name one that it has", tag);
}

static bool is_for(const jb_json *platform, const char *architecture)
{
    return strcmp(jb_json_peek_text(platform, "os"), "linux") == 0 &&
           strcmp(jb_json_peek_text(platform, "architecture"), architecture) == 0;
}

jb_status jb_oci_find_platform(const jb_json *index, const char *architecture, const char **out,
                               jb_error *err)
{
    for (const jb_json *each = first_of(index, "manifests"); each; each = each->next)
        if (is_for(jb_json_get(each, "platform"), architecture))
            return read_digest(each, out, err);
    return jb_fail(err, JB_E_UNSUPPORTED, "it has no image for linux/%s", architecture);
}

jb_status jb_oci_check_platform(const jb_json *config, const char *architecture, jb_error *err)
{
    if (is_for(config, architecture))
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED, "it is for %.30s/%.30s, and this host is linux/%s",
                   jb_json_peek_text(config, "os"), jb_json_peek_text(config, "architecture"),
                   architecture);
}

static bool is_lookalike(jb_bytes key, const char *name)
{
    if (key.len != strlen(name) || jb_bytes_equal(key, jb_str(name)))
        return false;
    for (size_t i = 0; i < key.len; i++)
        if ((key.data[i] | 0x20) != (name[i] | 0x20))
            return false;
    return true;
}

/* skopeo reads the manifest too, and Go takes "URLs" and "url\u017f" for "urls". */
static jb_status check_spelling(const jb_json *object, jb_error *err)
{
    static const char *const names[] = { "config",    "digest", "layers", "manifests",
                                         "mediaType", "size",   "urls" };
    JB_TRY(jb_json_expect(object, JB_JSON_OBJECT, err));
    JB_JSON_EACH(member, object) {
        bool doubtful = false;
        for (size_t i = 0; i < member->key.len; i++)
            doubtful |= member->key.data[i] >= 0x80;
        for (size_t i = 0; i < JB_COUNT(names); i++)
            doubtful |= is_lookalike(member->key, names[i]);
        if (doubtful)
            return jb_fail(
                err, JB_E_DENIED,
                "its manifest has a member \"%.40s\", which readers may take for another",
                (const char *)member->key.data);
    }
    return JB_OK;
}

static jb_json *descriptor_of(jb_arena *arena, const char *type, const char *digest, uint64_t size)
{
    jb_json *descriptor = jb_json_object(arena);
    jb_json_put(descriptor, "mediaType", jb_json_text(arena, type));
    jb_json_put(descriptor, "digest", jb_json_text(arena, digest));
    jb_json_put(descriptor, "size", jb_json_uint(arena, size));
    return descriptor;
}

static jb_status read_blob(const jb_json *descriptor, uint64_t most_bytes, const char **digest,
                           uint64_t *size, jb_error *err)
{
    JB_TRY(check_spelling(descriptor, err));
    JB_TRY(read_digest(descriptor, digest, err));
    if (first_of(descriptor, "urls"))
        return jb_fail(err, JB_E_DENIED, "%s is to be fetched from a URL of the image's choice",
                       *digest);
    if (!jb_json_get(descriptor, "size"))
        return jb_fail(err, JB_E_MALFORMED, "%s has no size", *digest);
    return jb_json_read_uint(jb_json_get(descriptor, "size"), most_bytes, size, err);
}

static jb_status add_layer(jb_arena *arena, const jb_json *layer, jb_json *layers,
                           jb_oci_image *image, jb_error *err)
{
    const char *type = jb_json_peek_text(layer, "mediaType");
    const char *digest = NULL;
    uint64_t size = 0;
    bool gzip = jb_ends_with(type, ".tar+gzip") || jb_ends_with(type, ".tar.gzip");
    if (!gzip && !jb_ends_with(type, ".tar"))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a layer is \"%.100s\", not tar or gzip: copy the image with skopeo copy "
                       "--dest-compress-format gzip",
                       type);
    JB_TRY(read_blob(layer, JB_INTEGER_MAX, &digest, &size, err));
    image->layer_bytes += size;
    jb_strings_add(arena, &image->blobs, digest);
    type = gzip ? OCI_TYPE "layer.v1.tar+gzip" : OCI_TYPE "layer.v1.tar";
    jb_json_append(layers, descriptor_of(arena, type, digest, size));
    return JB_OK;
}

jb_status jb_oci_image_read(jb_arena *arena, const jb_json *manifest, jb_oci_image *out,
                            jb_error *err)
{
    jb_oci_image image = { 0 };
    uint64_t size = 0;
    size_t count = 0;
    if (!jb_json_get(manifest, "config") || !first_of(manifest, "layers"))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "it is no OCI or Docker (schema 2) image with layers");
    JB_TRY(check_spelling(manifest, err));
    JB_TRY(read_blob(jb_json_get(manifest, "config"), JB_OCI_MAX_DOCUMENT_BYTES, &image.config,
                     &size, err));
    jb_strings_add(arena, &image.blobs, image.config);
    jb_json *copy = jb_json_object(arena);
    jb_json_put(copy, "schemaVersion", jb_json_uint(arena, 2));
    jb_json_put(copy, "config",
                descriptor_of(arena, OCI_TYPE "config.v1+json", image.config, size));
    jb_json *layers = jb_json_put(copy, "layers", jb_json_array(arena));
    for (const jb_json *layer = first_of(manifest, "layers"); layer; layer = layer->next) {
        if (++count > JB_OCI_MAX_LAYERS)
            return jb_fail(err, JB_E_UNSUPPORTED, "it has more than %d layers", JB_OCI_MAX_LAYERS);
        JB_TRY(add_layer(arena, layer, layers, &image, err));
    }
    JB_TRY(jb_jcs(arena, copy, &image.as_oci, err));
    *out = image;
    return JB_OK;
}

jb_status jb_oci_check_layers(const jb_json *config, const jb_oci_image *image, jb_error *err)
{
    size_t count = 0;
    for (const jb_json *each = first_of(jb_json_get(config, "rootfs"), "diff_ids"); each;
         each = each->next)
        count++;
    if (count == image->blobs.count - 1)
        return JB_OK;
    return jb_fail(err, JB_E_MALFORMED, "its manifest has %zu layers, and its configuration %zu",
                   image->blobs.count - 1, count);
}

jb_status jb_oci_index_of(jb_arena *arena, jb_bytes manifest, jb_bytes *out, jb_error *err)
{
    jb_json *index = jb_json_object(arena);
    jb_json_put(index, "schemaVersion", jb_json_uint(arena, 2));
    jb_json *entry = jb_json_append(jb_json_put(index, "manifests", jb_json_array(arena)),
                                    descriptor_of(arena, OCI_TYPE "manifest.v1+json",
                                                  jb_oci_digest(arena, manifest), manifest.len));
    jb_json_put(jb_json_put(entry, "annotations", jb_json_object(arena)), TAG_KEY,
                jb_json_text(arena, "latest"));
    return jb_jcs(arena, index, out, err);
}
