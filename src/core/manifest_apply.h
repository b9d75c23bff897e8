/* What a manifest (§14) means for one run, given its image's configuration and the user's grants.
 */
#pragma once

#include "core/manifest.h"

/* Linux takes no longer variable. */
enum { JB_MANIFEST_MAX_VALUE_BYTES = 128 * 1024 - 1 };

/* What ${variables} stand for. Each list has NAME=VALUE. */
typedef struct {
    const char *workspace; /* the project's folder */
    jb_strings stated;     /* the user set these, and they may be recorded */
    jb_strings inherited;  /* the user passed these, whose values never are */
    jb_strings unset;      /* only names: the user passed these, and has no value for them */
} jb_manifest_scope;

/* `text` with its variables replaced. A host variable that the scope lacks, and that has no
 * default, is JB_E_DENIED; so is an inherited one, if the result will be `recorded`. */
JB_MUST_USE jb_status jb_manifest_expand(jb_arena *arena, const jb_manifest *manifest,
                                         const jb_manifest_scope *scope, const char *text,
                                         bool recorded, const char **out, jb_error *err);

/* The image's variables, then containerEnv, then remoteEnv, but none that the scope has itself.
 * Those with an inherited value in them go to `passed`. `config` may be NULL. */
JB_MUST_USE jb_status jb_manifest_variables(jb_arena *arena, const jb_manifest *manifest,
                                            const jb_manifest_scope *scope, const jb_json *config,
                                            jb_strings *set, jb_strings *passed, jb_error *err);

/* Refuses, in one message, the features that the image's devcontainer.metadata label lacks; and one
 * that needs a privileged container. */
JB_MUST_USE jb_status jb_manifest_check_features(jb_arena *arena, const jb_manifest *manifest,
                                                 const jb_json *config, jb_error *err);
