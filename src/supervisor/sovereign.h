/* What S7 adds (§7.7): the locality that the operator declares, and the anchors that test it. */
#pragma once

#include "core/endpoint.h"
#include "core/locality.h"
#include "host/lookup.h"
#include "meter/config.h"

typedef struct {
    const char *address; /* as the operator wrote it */
    jb_endpoint endpoint;
    jb_public_key key;
} jb_anchor;

typedef struct {
    jb_locality locality;
    jb_anchor anchors[JB_ANCHORS_MAX];
    size_t anchor_count;
    jb_lookup *lookup; /* NULL unless an anchor has a name; the caller starts and stops it */
} jb_sovereign;

/* Reads the host file's `locality`. Without one, S7 is refused with the remedy. */
JB_MUST_USE jb_status jb_sovereign_read(jb_arena *arena, const jb_config *config,
                                        const jb_sovereign **out, jb_error *err);

/* Has each anchor in turn time this host, for a few seconds at most, and gives their observations,
 * or NULL if there is none. An anchor that gives none gets a note: the run has happened, and its
 * claim is then only less substantiated. */
const jb_json *jb_sovereign_ask(jb_arena *arena, const jb_sovereign *sovereign,
                                const jb_signer *host, jb_id challenge, jb_strings *notes);
