#include "tls/roots.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/append.h"
#include "base/number.h"
#include "base/text.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

#define FILE_MAX (16 * JB_MIB)

struct jb_root {
    X509_NAME *subject;
    unsigned char *der; /* NULL once it has been parsed */
    long len;
};

/* Moves past the tag and length of a DER value, and past its contents too unless `enter`. */
static bool step(const unsigned char **at, const unsigned char *end, bool enter, int *class)
{
    enum { FAILED = 0x80 };
    long len = 0;
    int tag = 0;
    if (ASN1_get_object(at, &len, &tag, class, end - *at) & FAILED)
        return false;
    *at += enter ? 0 : len;
    return true;
}

/* RFC 5280 §4.1: the subject follows an optional version, then four other values. */
static X509_NAME *subject_of(const unsigned char *at, long len)
{
    const unsigned char *end = at + len;
    int class = 0;
    for (int depth = 0; depth < 2; depth++)
        if (!step(&at, end, true, &class))
            return NULL;
    for (int passed = 0; passed < 4; passed += class == V_ASN1_UNIVERSAL)
        if (!step(&at, end, false, &class))
            return NULL;
    return d2i_X509_NAME(NULL, &at, end - at);
}

static int no_password(char *out, int size, int writing, void *context)
{
    (void)out, (void)size, (void)writing, (void)context;
    return -1;
}

static jb_status read_file(jb_roots *roots, int dir_fd, const char *path, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena scratch = jb_arena_capped(8 * FILE_MAX);
    jb_bytes text = { 0 };
    JB_TRY(jb_file_read(&scratch, dir_fd, path, FILE_MAX, &text, err));
    JB_AUTO(jb_bio_drop) BIO *pem = BIO_new_mem_buf(text.data, (int)text.len);
    size_t before = roots->count;
    struct jb_root root = { 0 };
    while (pem && PEM_bytes_read_bio(&root.der, &root.len, NULL, PEM_STRING_X509_TRUSTED, pem,
                                     no_password, NULL)) {
        root.subject = subject_of(root.der, root.len);
        if (!root.subject) {
            OPENSSL_free(root.der);
            continue;
        }
        JB_APPEND(roots->arena, roots->items, roots->count, root);
        JB_TRY(jb_arena_check(roots->arena, err));
    }
    ERR_clear_error();
    if (roots->count == before)
        return jb_fail(err, JB_E_MALFORMED, "it holds no certificate in PEM form");
    return JB_OK;
}

/* Takes the names that `openssl rehash` makes and, like OpenSSL, passes over what it cannot read:
 * that only narrows whom we trust. */
static void read_folder(jb_roots *roots, const char *path)
{
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    jb_listing listing = { .fd = fd };
    jb_error passed_over;
    for (const struct dirent64 *entry; (entry = jb_listing_next(&listing));)
        if (fnmatch("????????.[0-9]*", entry->d_name, 0) == 0)
            read_file(roots, fd, entry->d_name, &passed_over);
}

jb_status jb_roots_read(jb_arena *arena, const char *file, const char *folders, jb_roots *out,
                        jb_error *err)
{
    jb_roots roots = { .arena = arena };
    jb_error no_bundle;
    if (file[0])
        JB_TRY_IN(read_file(&roots, AT_FDCWD, file, err), err, "SSL_CERT_FILE (%.300s)", file);
    for (jb_bytes rest = jb_str(folders), folder; jb_text_split(&rest, ':', &folder);)
        read_folder(&roots, jb_arena_text(arena, folder));
    /* The system's bundle has the same roots as its folder, and is quicker to read. */
    if ((!file[0] || !folders[0]) &&
        read_file(&roots, AT_FDCWD, X509_get_default_cert_file(), &no_bundle) != JB_OK)
        read_folder(&roots, X509_get_default_cert_dir());
    JB_TRY(jb_arena_check(arena, err));
    *out = roots;
    return JB_OK;
}

static void admit(jb_roots *roots, X509_STORE *store, const X509_NAME *subject)
{
    for (size_t i = 0; i < roots->count; i++) {
        struct jb_root *root = &roots->items[i];
        const unsigned char *der = root->der;
        if (!der || X509_NAME_cmp(root->subject, subject) != 0)
            continue;
        JB_AUTO(jb_x509_drop) X509 *certificate = d2i_X509_AUX(NULL, &der, root->len);
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        OPENSSL_free(root->der);
        root->der = NULL;
    }
}

static int verify(X509_STORE_CTX *check, void *roots)
{
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(check);
    X509_STORE *store = X509_STORE_CTX_get0_store(check);
    admit(roots, store, X509_get_subject_name(X509_STORE_CTX_get0_cert(check)));
    for (int i = 0; i < sk_X509_num(chain); i++)
        admit(roots, store, X509_get_issuer_name(sk_X509_value(chain, i)));
    return X509_verify_cert(check) == 1;
}

void jb_roots_require(jb_roots *roots, SSL_CTX *context)
{
    /* As with curl and Go, whatever the operator lists is trusted, self-signed or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify, roots);
}
