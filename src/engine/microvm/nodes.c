#include "engine/microvm/nodes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "host/fd.h"

/* A vacant slot holds the id of the next, doubled and odd, as no pointer is. */
union jb_node_slot {
    jb_node *node;
    uintptr_t vacant;
};

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_name(const void *left, const void *right)
{
    const jb_node *a = left;
    const jb_node *b = right;
    return a->parent == b->parent ? strcmp(a->name, b->name) : order(a->parent->id, b->parent->id);
}

static int by_inode(const void *left, const void *right)
{
    const jb_node *a = left;
    const jb_node *b = right;
    return a->inode == b->inode ? order(a->device, b->device) : order(a->inode, b->inode);
}

/* The tree holds one node of each ring. Without memory for that, a node has no twins. */
static void join_twins(jb_nodes *nodes, jb_node *node, const struct stat *info)
{
    node->device = info->st_dev;
    node->inode = info->st_ino;
    node->twin = node->twin_before = node;
    jb_node **first = tsearch(node, &nodes->by_inode, by_inode);
    if (!first || *first == node)
        return;
    node->twin = *first;
    node->twin_before = (*first)->twin_before;
    node->twin->twin_before = node->twin_before->twin = node;
}

static void leave_twins(jb_nodes *nodes, jb_node *node)
{
    jb_node **first = tfind(node, &nodes->by_inode, by_inode);
    if (first && *first == node && node->twin == node)
        tdelete(node, &nodes->by_inode, by_inode);
    else if (first && *first == node)
        *first = node->twin;
    node->twin->twin_before = node->twin_before;
    node->twin_before->twin = node->twin;
}

static bool make_room(jb_nodes *nodes)
{
    if (nodes->vacant || nodes->used < nodes->room)
        return true;
    uint32_t room = nodes->room ? 2 * nodes->room : 1024;
    void *slots = room > JB_NODES_MAX ? NULL : realloc(nodes->slots, room * sizeof *nodes->slots);
    if (!slots)
        return false;
    nodes->slots = slots;
    nodes->room = room;
    return true;
}

static jb_node *add(jb_nodes *nodes, const struct stat *info)
{
    jb_node *node = make_room(nodes) ? malloc(sizeof *node) : NULL;
    if (!node)
        return NULL;
    uint32_t id = nodes->vacant ? nodes->vacant : nodes->used++;
    if (nodes->vacant)
        nodes->vacant = (uint32_t)(nodes->slots[id].vacant / 2);
    nodes->slots[id].node = node;
    *node = (jb_node){ .id = id, .mode = info->st_mode, .handle = -1, .remains = -1 };
    if (S_ISLNK(info->st_mode))
        node->cached_ns = jb_changed_ns(info);
    join_twins(nodes, node, info);
    return node;
}

jb_node *jb_nodes_add_at(jb_nodes *nodes, uint32_t id, const struct stat *info)
{
    for (nodes->vacant = 0; nodes->used <= id; nodes->slots[nodes->used++].vacant = 1)
        if (!make_room(nodes))
            return NULL;
    nodes->vacant = id;
    return add(nodes, info);
}

void jb_nodes_list_vacant(jb_nodes *nodes)
{
    nodes->vacant = 0;
    for (uint32_t id = nodes->used; --id;)
        if (!jb_nodes_get(nodes, id)) {
            nodes->slots[id].vacant = 2 * (uintptr_t)nodes->vacant + 1;
            nodes->vacant = id;
        }
}

/* Returns the parent that it had. */
static jb_node *unname(jb_nodes *nodes, jb_node *node)
{
    jb_node *parent = node->parent;
    if (parent) {
        tdelete(node, &nodes->by_name, by_name);
        parent->children--;
    }
    free(node->name);
    node->name = NULL;
    node->parent = NULL;
    return parent;
}

static void free_unused(jb_nodes *nodes, jb_node *node)
{
    while (node && node != nodes->root && !node->lookups && !node->children && node->handle < 0) {
        jb_node *parent = unname(nodes, node);
        leave_twins(nodes, node);
        nodes->slots[node->id].vacant = 2 * (uintptr_t)nodes->vacant + 1;
        nodes->vacant = node->id;
        jb_fd_drop(&node->remains);
        free(node);
        node = parent;
    }
}

bool jb_nodes_open(jb_nodes *nodes, const struct stat *root)
{
    *nodes = (jb_nodes){ .used = 1 };
    nodes->handles = calloc(JB_NODE_HANDLES_MAX, sizeof *nodes->handles);
    return nodes->handles && (nodes->root = add(nodes, root));
}

static void keep(void *node)
{
    (void)node;
}

void jb_nodes_drop(jb_nodes *nodes)
{
    tdestroy(nodes->by_name, keep);
    tdestroy(nodes->by_inode, keep);
    for (uint32_t id = 1; id < nodes->used; id++) {
        jb_node *node = jb_nodes_get(nodes, id);
        if (!node)
            continue;
        for (int fd = node->handle; fd >= 0; fd = nodes->handles[fd].next)
            close(fd);
        jb_fd_drop(&node->remains);
        free(node->name);
        free(node);
    }
    free(nodes->slots);
    free(nodes->handles);
    *nodes = (jb_nodes){ 0 };
}

jb_node *jb_nodes_get(const jb_nodes *nodes, uint64_t id)
{
    return id && id < nodes->used && !(nodes->slots[id].vacant & 1) ? nodes->slots[id].node : NULL;
}

jb_node *jb_nodes_child(const jb_nodes *nodes, jb_node *parent, const char *name)
{
    jb_node key = { .parent = parent, .name = (char *)name };
    jb_node **found = tfind(&key, &nodes->by_name, by_name);
    return found ? *found : NULL;
}

jb_node *jb_nodes_of_handle(const jb_nodes *nodes, uint64_t handle)
{
    return handle < JB_NODE_HANDLES_MAX ? nodes->handles[handle].node : NULL;
}

bool jb_node_is(const jb_node *node, const struct stat *info)
{
    return !((node->mode ^ info->st_mode) & S_IFMT) &&
           (S_ISDIR(node->mode) || (node->device == info->st_dev && node->inode == info->st_ino));
}

void jb_nodes_move(jb_nodes *nodes, jb_node *node, jb_node *parent, const char *name)
{
    jb_node *left = unname(nodes, node);
    node->parent = parent;
    if (parent && (node->name = strdup(name)) && tsearch(node, &nodes->by_name, by_name))
        parent->children++;
    else
        node->parent = NULL;
    if (!node->parent)
        free_unused(nodes, node);
    free_unused(nodes, left);
}

jb_node *jb_nodes_look_up(jb_nodes *nodes, jb_node *parent, const char *name,
                          const struct stat *info)
{
    jb_node *old = parent ? jb_nodes_child(nodes, parent, name) : NULL;
    /* A guest keeps a link's text for good, and a new link may have the inode of the old. */
    if (old && jb_node_is(old, info) &&
        (!S_ISLNK(old->mode) || old->cached_ns == jb_changed_ns(info))) {
        if (old->device != info->st_dev || old->inode != info->st_ino) {
            leave_twins(nodes, old);
            join_twins(nodes, old, info);
        }
        old->lookups++;
        return old;
    }
    if (old)
        jb_nodes_move(nodes, old, NULL, NULL);
    jb_node *node = add(nodes, info);
    if (node) {
        node->lookups = 1;
        jb_nodes_move(nodes, node, parent, name);
    }
    return node;
}

void jb_nodes_forget(jb_nodes *nodes, jb_node *node, uint64_t lookups)
{
    node->lookups -= lookups < node->lookups ? lookups : node->lookups;
    free_unused(nodes, node);
}

void jb_nodes_add_handle(jb_nodes *nodes, jb_node *node, int fd, jb_node_use use)
{
    nodes->handles[fd] = (jb_node_handle){ node, node->handle, -1, use };
    if (node->handle >= 0)
        nodes->handles[node->handle].before = fd;
    node->handle = fd;
}

void jb_nodes_close_handle(jb_nodes *nodes, int fd)
{
    jb_node_handle handle = nodes->handles[fd];
    nodes->handles[fd].node = NULL;
    if (handle.next >= 0)
        nodes->handles[handle.next].before = handle.before;
    if (handle.before >= 0)
        nodes->handles[handle.before].next = handle.next;
    else
        handle.node->handle = handle.next;
    close(fd);
    free_unused(nodes, handle.node);
}

bool jb_nodes_in_use(const jb_nodes *nodes, const struct stat *file, const jb_node *except,
                     jb_node_use use)
{
    jb_node key = { .device = file->st_dev, .inode = file->st_ino };
    jb_node **first = tfind(&key, &nodes->by_inode, by_inode);
    for (const jb_node *node = first ? *first : NULL; node;
         node = node->twin == *first ? NULL : node->twin)
        for (int fd = node == except ? -1 : node->handle; fd >= 0; fd = nodes->handles[fd].next)
            if (nodes->handles[fd].use == use)
                return true;
    return false;
}
