#include "core/fleet_tree.h"

#include "core/commitment.h"

void jb_fleet_tree_add(jb_fleet_tree *tree, jb_id leaf)
{
    size_t level = 0;
    for (; tree->count >> level & 1; level++)
        leaf = jb_fleet_node(tree->peaks[level], leaf);
    tree->peaks[level] = leaf;
    tree->count++;
}

jb_id jb_fleet_tree_root(const jb_fleet_tree *tree)
{
    size_t level = (size_t)__builtin_ctzll(tree->count);
    jb_id root = tree->peaks[level];
    while (++level < JB_TREE_LEVELS)
        if (tree->count >> level & 1)
            root = jb_fleet_node(tree->peaks[level], root);
    return root;
}

/* Where the leaves of each sibling end, from the leaf up. Returns their number. */
static size_t sibling_ends(uint64_t index, uint64_t count, uint64_t ends[JB_TREE_LEVELS])
{
    size_t length = 0;
    for (size_t level = 0; level < JB_TREE_LEVELS && (count - 1) >> level; level++) {
        uint64_t width = UINT64_C(1) << level;
        uint64_t start = ((index >> level) ^ 1) << level;
        if (start < count)
            ends[length++] = count - start < width ? count : start + width;
    }
    return length;
}

bool jb_fleet_path_root(const jb_fleet_path *path, jb_id leaf, jb_id *out)
{
    uint64_t ends[JB_TREE_LEVELS];
    if (path->index >= path->count || sibling_ends(path->index, path->count, ends) != path->length)
        return false;
    for (size_t i = 0; i < path->length; i++)
        leaf = ends[i] > path->index ? jb_fleet_node(leaf, path->siblings[i])
                                     : jb_fleet_node(path->siblings[i], leaf);
    *out = leaf;
    return true;
}

void jb_fleet_prover_start(jb_fleet_prover *prover, uint64_t index, uint64_t count)
{
    *prover = (jb_fleet_prover){ .path = { .index = index, .count = count } };
    prover->path.length = sibling_ends(index, count, prover->ends);
}

void jb_fleet_prover_add(jb_fleet_prover *prover, jb_id leaf)
{
    if (prover->added++ == prover->path.index)
        return;
    jb_fleet_tree_add(&prover->sibling, leaf);
    for (size_t i = 0; i < prover->path.length; i++) {
        if (prover->ends[i] == prover->added) {
            prover->path.siblings[i] = jb_fleet_tree_root(&prover->sibling);
            prover->sibling.count = 0;
        }
    }
}
