#include "flow/fleet/terms.h"

#include <inttypes.h>
#include <stdio.h>

#include "admit/admit.h"

jb_status jb_fleet_terms_make(jb_arena *arena, const jb_request *request, jb_fleet_terms *out,
                              jb_error *err)
{
    jb_grants grants = jb_admit_grants(arena, request);
    jb_unit unit = { .argv = request->argv,
                     .cwd = request->cwd,
                     .env = request->env,
                     .passed = request->passed,
                     .mounts = request->mounts,
                     .grants = &grants,
                     .environment = request->tree ? &request->tree->manifest_id : NULL };
    jb_json *all = jb_unit_json(arena, &unit);
    if (request->tree) /* a tag may have moved since, or mean another image on a node */
        jb_json_put(all, "image", jb_json_text(arena, request->tree->digest));
    jb_json_put(all, "inputs", jb_fleet_command_json(arena, &request->inputs));
    if (request->challenged)
        jb_json_put(
            all, "challenge",
            jb_id_json(arena, jb_id_of(jb_bytes_of(request->challenge, JB_CHALLENGE_BYTES))));
    jb_fleet_terms terms = { request, .command = jb_fleet_command_json(arena, &request->argv) };
    JB_TRY(jb_id_of_json(arena, all, &terms.id, err));
    JB_TRY(jb_id_of_json(arena, jb_json_get(all, "grants"), &terms.grants_id, err));
    *out = terms;
    return JB_OK;
}

bool jb_fleet_challenge(const jb_fleet_terms *terms, uint64_t number,
                        uint8_t out[JB_CHALLENGE_BYTES])
{
    const jb_request *request = terms->request;
    memcpy(out, request->challenge, JB_CHALLENGE_BYTES);
    if (request->challenged || jb_grants_tier(&request->grants, NULL) >= JB_S6)
        return request->challenged;
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str("joulebox.fleet-item/1"));
    jb_hash_prefixed(&hasher, jb_str(jb_id_format(terms->salt).text));
    jb_hash_prefixed(&hasher, jb_str(digits));
    blake3_hasher_finalize(&hasher, out, JB_CHALLENGE_BYTES);
    return true;
}

jb_request jb_fleet_request(jb_arena *arena, const jb_fleet_terms *terms, jb_fleet_item item)
{
    jb_request request = *terms->request;
    request.argv = (jb_strings){ 0 };
    for (size_t i = 0; i < terms->request->argv.count; i++) {
        const char *word = terms->request->argv.items[i];
        jb_strings_add(arena, &request.argv, strcmp(word, JB_FLEET_MARK) == 0 ? item.text : word);
    }
    request.challenged = jb_fleet_challenge(terms, item.number, request.challenge);
    return request;
}

jb_status jb_fleet_may_go_on(const jb_fleet_front *front, jb_error *err)
{
    if (poll(&(struct pollfd){ front->cancel_fd, POLLIN, 0 }, 1, 0) == 1)
        return jb_fail(err, JB_E_DENIED, "interrupted");
    return JB_OK;
}
