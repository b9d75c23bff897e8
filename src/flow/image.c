/* Trust runs down from one digest: the pin, or else what the tag had. We check the index, the
 * manifest and the configuration; skopeo checks each layer as it comes, and umoci again. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/path.h"
#include "flow/image_steps.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/foreign_tree.h"
#include "store/images.h"

typedef struct {
    jb_arena *arena;
    const jb_image_wish *wish;
    jb_oci_reference from;
    const char *architecture;
    jb_images images;
    const char *draft;
    jb_error *err;
} getting;

static const char *host_architecture(jb_arena *arena)
{
    struct utsname host = { 0 };
    uname(&host);
    return strcmp(host.machine, "x86_64") == 0    ? "amd64"
           : strcmp(host.machine, "aarch64") == 0 ? "arm64"
                                                  : jb_arena_text(arena, jb_str(host.machine));
}

static const char *hex_of(const char *digest)
{
    return digest + strlen("sha256:");
}

static const char *blob_in(const getting *g, const char *layout, const char *digest)
{
    return jb_arena_format(g->arena, "%s/blobs/sha256/%s", layout, hex_of(digest));
}

/* A layout may have come with a project, so a name in it may be a pipe. */
static jb_status read_document(const getting *g, const char *path, jb_bytes *out)
{
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return jb_fail_errno(g->err, "cannot read %.300s", path);
    if (!S_ISREG(info.st_mode))
        return jb_fail(g->err, JB_E_MALFORMED, "%.300s is not a file", path);
    JB_TRY_IN(jb_fd_read(g->arena, fd, JB_OCI_MAX_DOCUMENT_BYTES, out, g->err), g->err, "%.300s",
              path);
    return JB_OK;
}

static jb_status write_file(const getting *g, const char *folder, const char *name, jb_bytes bytes)
{
    const char *path = jb_path_join(g->arena, folder, name);
    JB_AUTO(jb_fd_drop) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd >= 0 && jb_fd_write(fd, bytes) ? JB_OK
                                             : jb_fail_errno(g->err, "cannot write %.300s", path);
}

static jb_status make_folder(const getting *g, const char *name, const char **out)
{
    *out = jb_path_join(g->arena, g->draft, name);
    return mkdir(*out, 0700) == 0 ? JB_OK : jb_fail_errno(g->err, "cannot make %.300s", *out);
}

static jb_status ask_tag(const getting *g, const char **digest)
{
    jb_bytes bytes = { 0 };
    jb_json *index = NULL;
    if (!g->from.layout) {
        JB_TRY(jb_skopeo_inspect(g->arena, &g->from, NULL, &bytes, g->err));
        *digest = jb_oci_digest(g->arena, bytes);
        return jb_arena_check(g->arena, g->err);
    }
    JB_TRY(read_document(g, jb_path_join(g->arena, g->from.name, "index.json"), &bytes));
    JB_TRY_IN(jb_json_parse_foreign(g->arena, bytes, &index, g->err), g->err, "index.json");
    return jb_oci_find_tag(index, g->from.tag, digest, g->err);
}

static jb_status fetch_document(const getting *g, const char *digest, jb_bytes *bytes,
                                jb_json **out)
{
    JB_TRY(g->from.layout ? read_document(g, blob_in(g, g->from.name, digest), bytes)
                          : jb_skopeo_inspect(g->arena, &g->from, digest, bytes, g->err));
    return jb_oci_open(g->arena, *bytes, digest, out, g->err);
}

static jb_status write_index(const getting *g, const char *layout, jb_bytes manifest)
{
    jb_bytes index = { 0 };
    JB_TRY(jb_oci_index_of(g->arena, manifest, &index, g->err));
    JB_TRY(write_file(g, layout, "oci-layout", jb_str("{\"imageLayoutVersion\":\"1.0.0\"}")));
    return write_file(g, layout, "index.json", index);
}

/* skopeo finds an image in a layout only by a tag, so it is shown one that has just this image. */
static jb_status single_out(const getting *g, jb_bytes manifest, jb_oci_reference *source)
{
    JB_TRY(make_folder(g, "source", &source->name));
    if (symlink(jb_path_join(g->arena, g->from.name, "blobs"),
                jb_path_join(g->arena, source->name, "blobs")) < 0)
        return jb_fail_errno(g->err, "cannot write in %.300s", source->name);
    return write_index(g, source->name, manifest);
}

/* skopeo would wait for ever at a pipe or a terminal, and every other fetch behind it. */
static jb_status check_blobs(const getting *g, const jb_oci_image *image)
{
    for (size_t i = 0; i < image->blobs.count; i++) {
        const char *path = blob_in(g, g->from.name, image->blobs.items[i]);
        struct stat info;
        if (stat(path, &info) < 0)
            return jb_fail_errno(g->err, "cannot read %.300s", path);
        if (!S_ISREG(info.st_mode))
            return jb_fail(g->err, JB_E_MALFORMED, "%.300s is not a file", path);
    }
    return JB_OK;
}

/* Makes DRAFT/layout, and gives the image's configuration. */
static jb_status fetch(const getting *g, const char *digest, jb_bytes *config)
{
    jb_bytes bytes = { 0 };
    jb_json *document = NULL;
    jb_oci_image image;
    JB_TRY(fetch_document(g, digest, &bytes, &document));
    if (jb_json_get(document, "manifests")) {
        JB_TRY(jb_oci_find_platform(document, g->architecture, &digest, g->err));
        JB_TRY(fetch_document(g, digest, &bytes, &document));
    }
    JB_TRY(jb_oci_image_read(g->arena, document, &image, g->err));
    if (image.layer_bytes > g->images.bound_bytes)
        return jb_fail(g->err, JB_E_DENIED,
                       "its layers have %" PRIu64
                       " MiB, more than the cache: raise JOULEBOX_IMAGE_CACHE",
                       image.layer_bytes / JB_MIB);
    jb_oci_reference source = g->from;
    const char *layout = NULL;
    const char *blobs = NULL;
    if (source.layout) {
        JB_TRY(check_blobs(g, &image));
        JB_TRY(single_out(g, bytes, &source));
    }
    JB_TRY(make_folder(g, "layout", &layout));
    JB_TRY(make_folder(g, "layout/blobs", &blobs));
    blobs = jb_path_join(g->arena, blobs, "sha256");
    JB_TRY(jb_skopeo_copy(g->arena, &source, digest, blobs, image.layer_bytes, g->err));
    JB_TRY(read_document(g, blob_in(g, layout, image.config), config));
    JB_TRY(jb_oci_open(g->arena, *config, image.config, &document, g->err));
    JB_TRY(jb_oci_check_platform(document, g->architecture, g->err));
    JB_TRY(jb_oci_check_layers(document, &image, g->err));
    JB_TRY(write_file(g, blobs, hex_of(jb_oci_digest(g->arena, image.as_oci)), image.as_oci));
    return write_index(g, layout, image.as_oci);
}

/* Of all that the jail wrote, only the tree is kept, and that only if it is a folder. */
static jb_status fill_draft(const getting *g, const char *digest, uint64_t *size_bytes)
{
    jb_bytes config = { 0 };
    const char *out = NULL;
    const char *entry = NULL;
    JB_TRY(fetch(g, digest, &config));
    JB_TRY(make_folder(g, "out", &out));
    JB_TRY_IN(jb_image_unpack(g->arena, g->draft, g->images.bound_bytes, g->err), g->err,
              "cannot unpack it");
    JB_TRY(jb_foreign_tree_settle(AT_FDCWD, out, size_bytes, g->err));
    if (*size_bytes > g->images.bound_bytes)
        return jb_fail(g->err, JB_E_DENIED,
                       "it unpacks to %" PRIu64
                       " MiB, more than the cache: raise JOULEBOX_IMAGE_CACHE",
                       *size_bytes / JB_MIB);
    const char *tree = jb_path_join(g->arena, out, "tree");
    JB_AUTO(jb_fd_drop) int folder = jb_open_exact(AT_FDCWD, tree, O_PATH | O_DIRECTORY);
    JB_TRY(make_folder(g, "entry", &entry));
    if (folder < 0 || rename(tree, jb_path_join(g->arena, entry, "tree")) < 0)
        return jb_fail_errno(g->err, "its layers leave no folder as the root");
    return write_file(g, entry, "config.json", config);
}

static const char *entry_name(const getting *g, const char *digest)
{
    return jb_arena_format(g->arena, "%s-%s", g->architecture, hex_of(digest));
}

static jb_status add(getting *g, const char *digest, const char **entry)
{
    const char *name = entry_name(g, digest);
    if (g->wish->tell)
        g->wish->tell("fetching and unpacking %s; later runs will not wait for this",
                      g->wish->reference);
    JB_TRY(jb_images_lock(&g->images, g->err));
    if ((*entry = jb_images_hold(g->arena, &g->images, name)))
        return JB_OK;
    uint64_t size_bytes = 0;
    JB_TRY(jb_images_begin(g->arena, &g->images, &g->draft, g->err));
    jb_status status = fill_draft(g, digest, &size_bytes);
    if (status == JB_OK)
        status = jb_images_commit(g->arena, &g->images, name, size_bytes, g->err);
    jb_images_abandon(&g->images);
    JB_TRY(status);
    *entry = jb_images_hold(g->arena, &g->images, name);
    return *entry ? JB_OK : jb_fail_errno(g->err, "cannot open it in %.300s", g->images.path);
}

static jb_status find(getting *g, const char **digest, const char **entry)
{
    const jb_oci_reference *from = &g->from;
    const char *tag = jb_arena_format(g->arena, "%s%s:%s", from->layout ? "oci:" : "", from->name,
                                      from->tag ? from->tag : "");
    bool asks = g->wish->pull || (from->layout && access(from->name, F_OK) == 0);
    *digest = from->digest ? from->digest
              : asks       ? NULL
                           : jb_images_recall(g->arena, &g->images, tag);
    if (*digest && (*entry = jb_images_hold(g->arena, &g->images, entry_name(g, *digest))))
        return JB_OK;
    if (!from->digest)
        JB_TRY(ask_tag(g, digest));
    if (!(*entry = jb_images_hold(g->arena, &g->images, entry_name(g, *digest))))
        JB_TRY(add(g, *digest, entry));
    if (!from->digest)
        jb_images_remember(g->arena, &g->images, tag, *digest);
    return JB_OK;
}

static void getting_drop(getting *g)
{
    jb_images_drop(&g->images);
}

jb_status jb_image_get(jb_arena *arena, const jb_image_wish *wish, jb_image_found *out,
                       jb_error *err)
{
    JB_AUTO(getting_drop)
    getting g = { .arena = arena,
                  .wish = wish,
                  .architecture = host_architecture(arena),
                  .images.fd = -1,
                  .err = err };
    const char *digest = NULL;
    const char *entry = NULL;
    jb_bytes bytes = { 0 };
    jb_json *config = NULL;
    JB_TRY(jb_oci_reference_read(arena, wish->reference, &g.from, err));
    if (!g.from.digest)
        g.from.digest = wish->digest;
    if (g.from.layout && g.from.name[0] != '/')
        g.from.name = jb_path_join(arena, wish->folder, g.from.name);
    JB_TRY(jb_images_open(arena, wish->cache_bytes, &g.images, err));
    JB_TRY(find(&g, &digest, &entry));
    JB_TRY(read_document(&g, jb_path_join(arena, entry, "config.json"), &bytes));
    JB_TRY_IN(jb_json_parse_foreign(arena, bytes, &config, err), err, "remove the damaged %.300s",
              entry);
    *out = (jb_image_found){ jb_path_join(arena, entry, "tree"), digest,
                             jb_arena_format(arena, "linux/%s", g.architecture), config };
    return jb_arena_check(arena, err);
}
