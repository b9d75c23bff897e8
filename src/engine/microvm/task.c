#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "engine/microvm/session.h"

/* Only the Supervisor has written the file so far. */
bool jb_vm_task_read(const char *path, jb_vm_task *task)
{
    struct stat info;
    task->path = path;
    task->file = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (task->file < 0 || fstat(task->file, &info) < 0 ||
        (size_t)info.st_size < sizeof *task->shared)
        return false;
    task->shared =
        mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, task->file, 0);
    if (task->shared == MAP_FAILED || task->shared->protocol != JB_VM_PROTOCOL)
        return false;
    task->inbound = (jb_ports){ (uint16_t *)(task->shared + 1), task->shared->port_count };
    task->work = (const char *)(task->inbound.items + task->inbound.count);
    task->program = task->work + strlen(task->work) + 1;
    task->order = jb_bytes_of(task->work + task->shared->path_bytes, task->shared->order_bytes);
    return true;
}
