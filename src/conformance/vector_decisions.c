/* What grants allow, and which tier they need: classes C2, C5 and C8. These are the functions that
 * admission and the brokers ask. */
#include "conformance/vector.h"
#include "core/egress.h"
#include "core/exec.h"
#include "core/kv.h"
#include "core/storage.h"

typedef jb_status decider(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                          bool *allowed, jb_error *err);

/* Puts each of the vector's `cases` to its `grants`. */
static jb_status decide_each(jb_vector *v, decider *decide, jb_error *err)
{
    jb_grants grants;
    size_t number = 0;
    JB_TRY(jb_vector_grants(v, "grants", &grants, err));
    JB_JSON_EACH(asked, jb_vector_get(v, v->json, "cases", JB_JSON_ARRAY)) {
        bool allowed = false;
        number++;
        JB_TRY_IN(decide(v, &grants, asked, &allowed, err), err, "case %zu", number);
        JB_TRY_IN(jb_vector_is_json(v, asked, "allowed", jb_json_bool(v->arena, allowed), err), err,
                  "case %zu", number);
    }
    return JB_OK;
}

static jb_status read_mode(jb_vector *v, const jb_json *asked, size_t count, int *out,
                           jb_error *err)
{
    static const char *const modes[] = { "read", "write", "delete" };
    *out = jb_name_index(modes, count, jb_str(jb_vector_text(v, asked, "mode")));
    return *out < 0 ? jb_fail(err, JB_E_MALFORMED, "its mode is unknown") : JB_OK;
}

static jb_status decide_storage(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                                bool *allowed, jb_error *err)
{
    static const unsigned bits[] = { JB_READ, JB_WRITE, JB_DELETE };
    const char *path = jb_vector_text(v, asked, "path");
    jb_storage storage;
    int mode = 0;
    JB_TRY(read_mode(v, asked, JB_COUNT(bits), &mode, err));
    if (path[0] != '/')
        return jb_fail(err, JB_E_MALFORMED, "its path must be absolute");
    JB_TRY(jb_storage_compile(v->arena, grants, &storage, err));
    *allowed = jb_storage_modes(&storage, path) & bits[mode];
    return JB_OK;
}

static jb_status decide_network(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                                bool *allowed, jb_error *err)
{
    jb_egress egress;
    jb_endpoint wanted;
    jb_endpoint destination;
    jb_address address;
    JB_TRY(jb_egress_of(v->arena, grants, &egress, err));
    JB_TRY(jb_egress_endpoint(jb_vector_text(v, asked, "endpoint"), &wanted, err));
    *allowed = jb_address_parse(jb_str(wanted.host), &address)
                   ? jb_egress_allows_address(&egress, address, wanted.port, &destination)
                   : jb_egress_allows_name(&egress, &wanted);
    return JB_OK;
}

static jb_status decide_kv(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                           bool *allowed, jb_error *err)
{
    enum { READ, WRITE, MODES };
    int mode = 0;
    JB_TRY(read_mode(v, asked, MODES, &mode, err));
    *allowed = jb_kv_allows(&grants->kv, jb_str(jb_vector_text(v, asked, "key")), mode == WRITE);
    return JB_OK;
}

/* As the broker sees a navigation: a connection, and then what its first bytes say that it is. */
static jb_status decide_browser(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                                bool *allowed, jb_error *err)
{
    jb_egress egress;
    jb_origins target;
    jb_origin seen;
    const char *origin = NULL;
    JB_TRY(jb_egress_of(v->arena, grants, &egress, err));
    JB_TRY(jb_url_origin(v->arena, jb_vector_text(v, asked, "url"), &origin, err));
    JB_TRY(jb_origins_of(v->arena, &(jb_strings){ &origin, 1 }, &target, err));
    const jb_endpoint *server = &target.items->endpoint;
    jb_passage passage = jb_origins_passage(&egress.origins, server);
    jb_hello hello = target.items->secure ? JB_HELLO_NAMED : JB_HELLO_NOT_TLS;
    *allowed = passage.count && jb_passage_carries(&passage, hello, server, &seen);
    return JB_OK;
}

static jb_status decide_exec(jb_vector *v, const jb_grants *grants, const jb_json *asked,
                             bool *allowed, jb_error *err)
{
    jb_id_text id = jb_id_format(jb_id_of(jb_str(jb_vector_text(v, asked, "bytes"))));
    jb_exec_file file = { .id = id.text, .name = jb_vector_text(v, asked, "name") };
    JB_TRY(jb_vector_is_text(v, asked, "id", id.text, err));
    *allowed = jb_exec_decide(&(jb_exec_policy){ .grants = grants }, &file) == JB_EXEC_ALLOWED;
    return JB_OK;
}

jb_status jb_vector_storage(jb_vector *v, jb_error *err)
{
    return decide_each(v, decide_storage, err);
}

jb_status jb_vector_network(jb_vector *v, jb_error *err)
{
    return decide_each(v, decide_network, err);
}

jb_status jb_vector_kv(jb_vector *v, jb_error *err)
{
    return decide_each(v, decide_kv, err);
}

jb_status jb_vector_browser(jb_vector *v, jb_error *err)
{
    return decide_each(v, decide_browser, err);
}

jb_status jb_vector_exec(jb_vector *v, jb_error *err)
{
    return decide_each(v, decide_exec, err);
}

jb_status jb_vector_tier(jb_vector *v, jb_error *err)
{
    jb_grants grants;
    JB_TRY(jb_vector_grants(v, "grants", &grants, err));
    return jb_vector_is_text(v, v->json, "tier", jb_tier_names[jb_grants_tier(&grants, NULL)], err);
}
