/* What becomes of each top-level field of a devcontainer.json (§14). */
#include "base/text.h"
#include "core/manifest_parts.h"

typedef enum { KEPT, LEFT_OUT, RUNS, WIDENS, OUTSIDE, UNKNOWN, VERDICTS } verdict;

static const char *const fields[UNKNOWN] = {
    [KEPT] = "image features overrideFeatureInstallOrder containerEnv remoteEnv mounts remoteUser",
    /* Ports and limits belong to the grants, and the rest to an editor. */
    [LEFT_OUT] = "$schema name customizations forwardPorts portsAttributes otherPortsAttributes "
                 "hostRequirements",
    [RUNS] = "build dockerFile context dockerComposeFile service runServices initializeCommand "
             "onCreateCommand updateContentCommand postCreateCommand postStartCommand "
             "postAttachCommand waitFor userEnvProbe",
    [WIDENS] = "privileged capAdd securityOpt runArgs appPort workspaceMount containerUser "
               "updateRemoteUserUID",
    [OUTSIDE] = "workspaceFolder init overrideCommand shutdownAction secrets",
};

static const char *const refusals[VERDICTS] = {
    [RUNS] = "these build or run commands",
    [WIDENS] = "these widen the sandbox",
    [OUTSIDE] = "these steer a container engine",
    [UNKNOWN] = "these are unknown",
};

/* Every known field fits in the message beside so many bytes of unknown ones. */
enum { MAX_UNKNOWN_BYTES = 240 };

static verdict judge(const jb_json *member)
{
    const char *name = (const char *)member->key.data;
    for (verdict each = KEPT; each < UNKNOWN; each++)
        if (strlen(name) == member->key.len && jb_text_lists(jb_str(fields[each]), ' ', name))
            return each;
    return UNKNOWN;
}

static const char *with_guess(jb_arena *arena, const char *name)
{
    jb_strings accepted = { 0 };
    for (verdict each = KEPT; each <= LEFT_OUT; each++)
        jb_strings_add_words(arena, &accepted, fields[each]);
    const char *closest = jb_text_closest(name, accepted.items, accepted.count);
    return closest ? jb_arena_format(arena, "\"%.40s\" (did you mean %s?)", name, closest)
                   : jb_arena_format(arena, "\"%.40s\"", name);
}

static void describe(jb_buffer *message, verdict kind, const jb_strings *names)
{
    jb_arena *arena = message->arena;
    jb_buffer_add_text(message,
                       jb_arena_format(arena, "%s%s: ", message->len ? "; " : "", refusals[kind]));
    size_t start = message->len;
    for (size_t i = 0; i < names->count; i++) {
        if (kind == UNKNOWN && message->len - start > MAX_UNKNOWN_BYTES) {
            jb_buffer_add_text(message, jb_arena_format(arena, " and %zu more", names->count - i));
            return;
        }
        jb_buffer_add_text(message, i ? ", " : "");
        jb_buffer_add_text(message,
                           kind == UNKNOWN ? with_guess(arena, names->items[i]) : names->items[i]);
    }
}

jb_status jb_manifest_sort_fields(jb_arena *arena, const jb_json *file, jb_strings *left_out,
                                  jb_error *err)
{
    jb_strings found[VERDICTS] = { 0 };
    JB_JSON_EACH(member, file)
        jb_strings_add(arena, &found[judge(member)], (const char *)member->key.data);
    jb_buffer message = jb_buffer_in(arena);
    for (verdict each = RUNS; each < VERDICTS; each++)
        if (found[each].count)
            describe(&message, each, &found[each]);
    JB_TRY(jb_arena_check(arena, err));
    if (message.len)
        return jb_fail(err, JB_E_DENIED,
                       "refused fields (§14): %s. Remove them: build the image beforehand, name it "
                       "in \"image\", and give access with options",
                       jb_buffer_text(&message));
    *left_out = found[LEFT_OUT];
    return JB_OK;
}
