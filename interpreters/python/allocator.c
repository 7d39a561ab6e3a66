// Keeps a run's small objects side by side. malloc would put them in the gaps all over the image, and each
// page that a run writes is copied back after it.

#include <stdlib.h>
#include <string.h>

#include "cpython.h"
#include "glue.h"

// A block is a whole number of units. Its first word has that number, and the rest is aligned to a unit.
enum { UNIT = 8, HEADER = sizeof(size_t), MOST_UNITS = 128, LARGEST = MOST_UNITS * UNIT - HEADER };
// Once the region is used up, blocks that it has not got free come from malloc.
enum { REGION = 512 << 10, SPARE_HEAP = 256 << 10 };

static struct {
    char *start, *next;
    // By their units. Each free block points to the next.
    void *free[MOST_UNITS + 1];
} region;

static bool is_in_region(void *block) { return (uintptr_t)block - (uintptr_t)region.start < REGION; }

static size_t *units_of(void *block) { return (size_t *)block - 1; }

static void *allocate(void *context, size_t size) {
    (void)context;
    if (size > LARGEST) return malloc(size);
    size_t units = (size + HEADER + UNIT - 1) / UNIT;
    void *block = region.free[units];
    if (block) {
        region.free[units] = *(void **)block;
        return block;
    }
    // CPython wants a block even for no bytes.
    if (!is_in_region(region.next + units * UNIT)) return malloc(size ? size : 1);
    block = region.next;
    region.next += units * UNIT;
    *units_of(block) = units;
    return block;
}

// CPython has checked that the product does not overflow.
static void *allocate_zeroed(void *context, size_t count, size_t size) {
    if (count * size > LARGEST) return calloc(count, size);
    void *block = allocate(context, count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

static void deallocate(void *context, void *block) {
    (void)context;
    if (is_in_region(block)) {
        *(void **)block = region.free[*units_of(block)];
        region.free[*units_of(block)] = block;
    } else {
        free(block);
    }
}

static void *reallocate(void *context, void *block, size_t size) {
    if (!block) return allocate(context, size);
    if (!is_in_region(block)) return realloc(block, size ? size : 1);
    size_t room = *units_of(block) * UNIT - HEADER;
    if (size <= room && size >= room / 2) return block;
    void *moved = allocate(context, size);
    if (!moved) return NULL;
    memcpy(moved, block, size < room ? size : room);
    deallocate(context, block);
    return moved;
}

// This build of CPython has no allocator of its own, so every block that it holds already is malloc's.
void use_run_allocator(void) {
    region.start = malloc(REGION);
    if (!region.start) return;
    region.next = region.start + UNIT;
    PyMemAllocatorEx allocator = {NULL, allocate, allocate_zeroed, reallocate, deallocate};
    PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &allocator);
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &allocator);
    // malloc keeps what it has once had, so a usual run does not have to grow the memory.
    void *volatile spare = malloc(SPARE_HEAP);
    free(spare);
}
