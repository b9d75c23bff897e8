/* A fleet's Merkle tree (§16), in constant memory: leaves are added in order and never kept. */
#pragma once

#include "core/id.h"

enum { JB_TREE_LEVELS = 64 };

/* A zeroed tree is empty. */
typedef struct {
    uint64_t count;
    jb_id peaks[JB_TREE_LEVELS]; /* the root of a full subtree for each bit of `count` */
} jb_fleet_tree;

void jb_fleet_tree_add(jb_fleet_tree *tree, jb_id leaf);

/* Of one leaf or more. */
jb_id jb_fleet_tree_root(const jb_fleet_tree *tree);

/* The siblings of one leaf's ancestors, from the leaf up (RFC 9162, 2.1.3.1). */
typedef struct {
    uint64_t index, count; /* the leaf's place from zero, and the number of leaves */
    size_t length;
    jb_id siblings[JB_TREE_LEVELS];
} jb_fleet_path;

/* The root that a path leads to. False when no leaf of such a tree has a path of that length. */
JB_MUST_USE bool jb_fleet_path_root(const jb_fleet_path *path, jb_id leaf, jb_id *out);

typedef struct {
    jb_fleet_path path; /* whole once every leaf has been added */
    uint64_t added;
    uint64_t ends[JB_TREE_LEVELS]; /* just past the leaves of each sibling */
    jb_fleet_tree sibling;
} jb_fleet_prover;

/* `index` is below `count`. */
void jb_fleet_prover_start(jb_fleet_prover *prover, uint64_t index, uint64_t count);
void jb_fleet_prover_add(jb_fleet_prover *prover, jb_id leaf);
