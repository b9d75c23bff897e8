#include "supervisor/root_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <sodium.h>

#include "base/append.h"
#include "base/number.h"
#include "codec/pem.h"
#include "host/file.h"
#include "jail/browser.h"
#include "supervisor/keystore.h"

/* Systems ship about 150 roots, in a quarter of a MiB. */
#define FILE_MAX_BYTES (16 * JB_MIB)

jb_blanks jb_root_files_plan(jb_arena *arena, const jb_unit_roots *roots)
{
    jb_blank *items = roots->made ? jb_arena_array(arena, 3, sizeof *items) : NULL;
    if (!items)
        return (jb_blanks){ 0 };
    items[0] = (jb_blank){ JB_ROOTS_BUNDLE, roots->system_bundle };
    size_t count = 1;
    if (roots->system_keystore)
        items[count++] = (jb_blank){ JB_ROOTS_KEYSTORE, roots->system_keystore };
    if (roots->browser)
        items[count++] = (jb_blank){ JB_BROWSER_ROOTS, NULL };
    return (jb_blanks){ items, count };
}

static jb_status read_host_file(jb_arena *arena, const char *path, jb_bytes *out, jb_error *err)
{
    if (!path || jb_file_read(arena, AT_FDCWD, path, FILE_MAX_BYTES, out, err) == JB_OK)
        return JB_OK;
    jb_error_prefix(err, "the certificates in %.300s", path);
    return err->status = JB_E_SYSTEM;
}

static void add_certificates(jb_buffer *out, jb_bytes pem)
{
    for (jb_bytes body; jb_pem_next_certificate(&pem, &body);)
        jb_pem_add_certificate(out, body);
}

/* An operator's file is often the system's with one root more, and a client parses every copy. */
static void add_others(jb_buffer *out, jb_bytes pem, jb_bytes known)
{
    jb_bytes *bodies = NULL;
    size_t count = 0;
    for (jb_bytes body; pem.len && jb_pem_next_certificate(&known, &body);)
        JB_APPEND(out->arena, bodies, count, body);
    for (jb_bytes body; jb_pem_next_certificate(&pem, &body);) {
        size_t at = 0;
        while (at < count && !jb_bytes_equal(bodies[at], body))
            at++;
        if (at == count)
            jb_pem_add_certificate(out, body);
    }
}

static void append_bodies(jb_arena *arena, jb_json *list, jb_bytes pem)
{
    for (jb_bytes body; jb_pem_next_certificate(&pem, &body);) {
        jb_buffer joined = jb_buffer_in(arena);
        for (size_t i = 0; i < body.len; i++)
            if (isgraph(body.data[i]))
                jb_buffer_add_byte(&joined, body.data[i]);
        jb_json_append(list, jb_json_text(arena, jb_buffer_text(&joined)));
    }
}

/* Chromium has roots of its own in place of the system's, and takes more as a policy. */
static jb_json *browser_policy(jb_arena *arena, const char *run_ca, jb_bytes operators)
{
    jb_json *policy = jb_json_object(arena);
    jb_json *list = jb_json_put(policy, "CACertificates", jb_json_array(arena));
    append_bodies(arena, list, jb_str(run_ca));
    append_bodies(arena, list, operators);
    return policy;
}

jb_status jb_root_files_fill(const jb_unit_roots *roots, const char *run_ca, const jb_jail *jail,
                             jb_error *err)
{
    if (!roots->made)
        return JB_OK;
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(32 * FILE_MAX_BYTES);
    jb_bytes system = { 0 };
    jb_bytes keystore = { 0 };
    jb_bytes operators = { 0 };
    JB_TRY(read_host_file(&arena, roots->system_bundle, &system, err));
    JB_TRY(read_host_file(&arena, roots->system_keystore, &keystore, err));
    JB_TRY(read_host_file(&arena, roots->operator_bundle, &operators, err));
    jb_buffer bundle = jb_buffer_in(&arena);
    jb_buffer_reserve(&bundle, strlen(run_ca) + operators.len + system.len);
    add_certificates(&bundle, jb_str(run_ca));
    add_others(&bundle, operators, system);
    const jb_json *policy = roots->browser ? browser_policy(&arena, run_ca, operators) : NULL;
    if (operators.len)
        sodium_memzero((void *)operators.data, operators.len);
    keystore = jb_keystore_extend(&arena, keystore, jb_buffer_bytes(&bundle));
    add_certificates(&bundle, system);
    JB_TRY(jb_arena_check(&arena, err));
    JB_TRY(jb_jail_fill(jail, JB_ROOTS_BUNDLE, jb_buffer_bytes(&bundle), err));
    if (policy) {
        jb_bytes text = { 0 };
        JB_TRY(jb_jcs(&arena, policy, &text, err));
        JB_TRY(jb_jail_fill(jail, JB_BROWSER_ROOTS, text, err));
    }
    return roots->system_keystore ? jb_jail_fill(jail, JB_ROOTS_KEYSTORE, keystore, err) : JB_OK;
}
