/* The files that a guest knows by number, and those that it has open. Nothing here looks at a file
 * system.
 *
 * A node is one name, not one inode: grants are about paths, and a request to open gives only the
 * node. Nodes of one inode, from hard links or a folder that is mounted twice, are twins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum { JB_NODES_MAX = 1 << 22, JB_NODE_HANDLES_MAX = 1 << 16 };

typedef struct jb_node {
    struct jb_node *parent; /* NULL for the root, and once the name has gone */
    char *name;
    struct jb_node *twin, *twin_before; /* a ring */
    uint64_t device, inode;
    uint64_t lookups;   /* that the guest has not forgotten */
    uint64_t cached_ns; /* the change time of what the guest may have cached, or zero */
    uint32_t id, children;
    mode_t mode;
    int handle;  /* the first of those open on it, or -1 */
    int remains; /* an O_PATH descriptor that it owns once the guest has removed its name, or -1 */
} jb_node;

typedef enum { JB_USE_READING, JB_USE_WRITING, JB_USE_RUNNING } jb_node_use;

/* A handle's number is its descriptor. */
typedef struct {
    jb_node *node;
    int next, before;
    jb_node_use use;
} jb_node_handle;

typedef struct {
    jb_node *root;
    union jb_node_slot *slots; /* by id */
    uint32_t used, room, vacant;
    void *by_name, *by_inode;
    jb_node_handle *handles;
} jb_nodes;

/* Drop `nodes` even after a failure. Dropping closes every handle. */
bool jb_nodes_open(jb_nodes *nodes, const struct stat *root);
void jb_nodes_drop(jb_nodes *nodes);

/* These return NULL for what does not exist. */
jb_node *jb_nodes_get(const jb_nodes *nodes, uint64_t id);
jb_node *jb_nodes_child(const jb_nodes *nodes, jb_node *parent, const char *name);
jb_node *jb_nodes_of_handle(const jb_nodes *nodes, uint64_t handle);

/* Whether a node still stands for what is at its name. A folder is known by its name alone: some
 * file systems renumber theirs, and a new node would cost the guest its mounts beneath the old. */
bool jb_node_is(const jb_node *node, const struct stat *info);

/* Counts a lookup of the name, or makes a node without one if `parent` is NULL. NULL when there is
 * no room. */
jb_node *jb_nodes_look_up(jb_nodes *nodes, jb_node *parent, const char *name,
                          const struct stat *info);
void jb_nodes_forget(jb_nodes *nodes, jb_node *node, uint64_t lookups);

/* For a table that is being restored: a node without a name under an `id` that is free, or NULL.
 * After the last of them, list the ids that are left. */
jb_node *jb_nodes_add_at(jb_nodes *nodes, uint32_t id, const struct stat *info);
void jb_nodes_list_vacant(jb_nodes *nodes);

/* Gives `node` a name that no other has, or none if `parent` is NULL or memory runs out. Like the
 * other changes, it frees each node that is left without lookups, children and handles. */
void jb_nodes_move(jb_nodes *nodes, jb_node *node, jb_node *parent, const char *name);

/* Takes `fd`, which is below JB_NODE_HANDLES_MAX. */
void jb_nodes_add_handle(jb_nodes *nodes, jb_node *node, int fd, jb_node_use use);
void jb_nodes_close_handle(jb_nodes *nodes, int fd);

/* Whether the file is open for `use` on any node but `except`, which may be NULL. A guest's kernel
 * keeps a running program from being written, but it takes twins for different files. */
bool jb_nodes_in_use(const jb_nodes *nodes, const struct stat *file, const jb_node *except,
                     jb_node_use use);

/* A descriptor by which to find a file that has no name, or -1. */
static inline int jb_node_held(const jb_node *node)
{
    return node->handle >= 0 ? node->handle : node->remains;
}

static inline uint64_t jb_changed_ns(const struct stat *info)
{
    return (uint64_t)info->st_ctim.tv_sec * 1000000000 + (uint64_t)info->st_ctim.tv_nsec;
}
