/* The guest's memory: a window in the monitor's, where guest address A is at `window + A`.
 *
 * What the program maps is mapped there by the host's kernel, with the same protection but never as
 * code, and the rest of the window is inaccessible. So the kernel holds the guest to it through
 * KVM, and pages count as resident only once they are touched. */
#pragma once

#include <sys/mman.h>

#include "engine/unikernel/layout.h"

enum { JB_UK_REGIONS_MAX = 32768 };

typedef struct {
    uint64_t start, end;
    int protection;
} jb_uk_region;

/* Lets the virtual machine reach a range. False when it cannot. */
typedef bool jb_uk_reveal(void *machine, uint64_t start, uint64_t end, bool executable);

typedef struct {
    uint8_t *window;
    jb_uk_reveal *reveal;
    void *machine;
    uint64_t heap_start, heap_end;
    size_t count;
    jb_uk_region regions[JB_UK_REGIONS_MAX]; /* ascending and disjoint */
} jb_uk_memory;

/* The one place where a guest's address becomes a pointer. NULL unless every byte is mapped with
 * all of `access`. An empty range gets a pointer to nothing that is accessible. */
void *jb_uk_span(const jb_uk_memory *memory, uint64_t address, uint64_t length, int access);

JB_MUST_USE bool jb_uk_copy_in(const jb_uk_memory *memory, void *to, uint64_t from, size_t length);
JB_MUST_USE bool jb_uk_copy_out(const jb_uk_memory *memory, uint64_t to, const void *from,
                                size_t length);

/* Copies a string with its NUL. Zero, -EFAULT or -ENAMETOOLONG. */
JB_MUST_USE int jb_uk_copy_text(const jb_uk_memory *memory, char *to, size_t room, uint64_t from);

/* Reserves the window. False with errno set. */
JB_MUST_USE bool jb_uk_memory_open(jb_uk_memory *memory, jb_uk_reveal *reveal, void *machine);

/* For a process that holds one guest after another, as a fuzzer does. The monitor just exits. */
void jb_uk_memory_close(jb_uk_memory *memory);

/* These take and return what the system calls of their names do, with -errno for a failure. */
int64_t jb_uk_mmap(jb_uk_memory *memory, uint64_t address, uint64_t length, int protection,
                   int flags, int fd, uint64_t offset);
int64_t jb_uk_munmap(jb_uk_memory *memory, uint64_t address, uint64_t length);
int64_t jb_uk_mprotect(jb_uk_memory *memory, uint64_t address, uint64_t length, int protection);
int64_t jb_uk_mremap(jb_uk_memory *memory, uint64_t address, uint64_t length, uint64_t new_length,
                     int flags);
int64_t jb_uk_brk(jb_uk_memory *memory, uint64_t end);

/* The index of the first region that ends above `address`, or `count`. */
size_t jb_uk_region_above(const jb_uk_memory *memory, uint64_t address);
