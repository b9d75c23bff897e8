/* Whether the options of a command allow all that a run may do. */
#include "core/within.h"

#include "flow/durable/durable.h"

static const char *first_missing(const jb_strings *wanted, const jb_strings *offered)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!jb_strings_has(offered, wanted->items[i]))
            return wanted->items[i];
    return NULL;
}

static bool has_mount(const jb_unit_mounts *mounts, const jb_unit_mount *wanted)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (strcmp(mounts->items[i].at, wanted->at) == 0 &&
            strcmp(mounts->items[i].folder, wanted->folder) == 0)
            return true;
    return false;
}

static jb_status check_environment(const jb_run_unit *unit, const jb_image_tree *tree,
                                   const char *command, jb_error *err)
{
    if (!unit->has_manifest && tree)
        return jb_fail(err, JB_E_DENIED, "the run has no environment: drop --environment from `%s`",
                       command);
    if (unit->has_manifest && !tree)
        return jb_fail(err, JB_E_DENIED,
                       "the run needs the environment %s: add its --environment to `%s`",
                       jb_id_format(unit->manifest).text, command);
    if (tree && !jb_id_equal(tree->manifest_id, unit->manifest))
        return jb_fail(
            err, JB_E_DENIED, "the run's manifest has drifted (§14): it was %s, and %.300s is %s",
            jb_id_format(unit->manifest).text, tree->file, jb_id_format(tree->manifest_id).text);
    return JB_OK;
}

jb_status jb_durable_within(jb_arena *arena, const jb_run_unit *unit, const jb_request *options,
                            const char *command, jb_error *err)
{
    jb_excess excess;
    JB_TRY(check_environment(unit, options->tree, command, err));
    bool within = jb_grants_within(arena, &unit->grants, &options->grants, &excess);
    JB_TRY(jb_arena_check(arena, err));
    if (!within)
        return jb_fail(err, JB_E_DENIED, "the run %s %s%s%.300s: the options of `%s` must %s",
                       excess.lacking ? "lacks" : "is granted", excess.member,
                       excess.value ? " " : "", excess.value ? excess.value : "", command,
                       excess.lacking ? "do without it" : "allow that too");
    /* Without a ceiling, a name may lead to a private address where a wildcard may not. */
    const char *missing =
        first_missing(&unit->grants.network.outbound, &options->grants.network.outbound);
    if (missing && !options->ceiling)
        return jb_fail(err, JB_E_DENIED, "the run needs --net %.300s: add that to `%s`", missing,
                       command);
    missing = first_missing(&unit->passed, &options->passed);
    if (missing)
        return jb_fail(err, JB_E_DENIED, "the run needs --env %.300s: add that to `%s`", missing,
                       command);
    if (unit->defaults && !options->grants_program)
        return jb_fail(err, JB_E_DENIED,
                       "the run has the default grants: the grants file of `%s` must extend them",
                       command);
    for (size_t i = 0; i < unit->mounts.count; i++)
        if (!has_mount(&options->mounts, &unit->mounts.items[i]))
            return jb_fail(err, JB_E_DENIED,
                           "the run needs --mount %.300s:%.300s: add that to `%s`",
                           unit->mounts.items[i].folder, unit->mounts.items[i].at, command);
    return JB_OK;
}
