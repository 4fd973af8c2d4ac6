/*
 * The malloc family. While the allocator runs, the thread counts as inside the agent, so the
 * allocator's own calls are not recorded.
 */
#include <link.h>
#include <malloc.h>
#include <unistd.h>

#include "collectors/heap/inside/heap.h"

NEXT_EVERYWHERE(malloc);
NEXT_EVERYWHERE(calloc);
NEXT_EVERYWHERE(realloc);
NEXT_EVERYWHERE(free);
NEXT_EVERYWHERE(memalign);
NEXT_EVERYWHERE(posix_memalign);
NEXT_EVERYWHERE(aligned_alloc);
NEXT_EVERYWHERE(valloc);
NEXT_EVERYWHERE(pvalloc);

static uintptr_t allocator_start, allocator_size;

#define RETURN_ALLOCATED(call, size)                                                               \
    struct thread *thread = heap_enter();                                                          \
    return heap_leave_with(thread, CALL_SITE(), call, size)

EXPORTED void *malloc(size_t size)
{
    RETURN_ALLOCATED(next_malloc(size), size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    RETURN_ALLOCATED(next_calloc(nmemb, size), nmemb * size);
}

EXPORTED void free(void *ptr)
{
    if (!ptr)
        return;

    struct thread *thread = heap_enter();

    if (thread)
        heap_note_loss(thread, PRELOAD_FREE, ptr, 0);
    next_free(ptr);
    if (thread)
        thread_leave();
}

/* glibc's reallocarray comes through here too. */
EXPORTED void *realloc(void *ptr, size_t size)
{
    struct thread *thread = heap_enter();

    if (thread && ptr)
        heap_note_loss(thread, PRELOAD_REALLOC_FROM, ptr, 0);

    void *moved = next_realloc(ptr, size);

    if (thread && ptr && !moved && size > 0)
        heap_note_loss(thread, PRELOAD_MOVE_FAILED, NULL, 0);
    return heap_leave_with(thread, CALL_SITE(), moved, size);
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    struct thread *thread = heap_enter();
    int failure = next_posix_memalign(memptr, alignment, size);

    heap_leave_with(thread, CALL_SITE(), failure ? NULL : *memptr, size);
    return failure;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    RETURN_ALLOCATED(next_memalign(alignment, size), size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    RETURN_ALLOCATED(next_aligned_alloc(alignment, size), size);
}

EXPORTED void *valloc(size_t size)
{
    RETURN_ALLOCATED(next_valloc(size), size);
}

EXPORTED void *pvalloc(size_t size)
{
    RETURN_ALLOCATED(next_pvalloc(size), size);
}

static int note_if_allocator(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && (uintptr_t)next_malloc - start < segment->p_memsz &&
            (uintptr_t)getppid - start >= segment->p_memsz) {
            allocator_start = start;
            allocator_size = segment->p_memsz;
        }
    }
    return 0;
}

bool heap_is_allocator_code(uintptr_t address)
{
    static bool has_looked;

    if (!has_looked)
        dl_iterate_phdr(note_if_allocator, NULL);
    has_looked = true;
    return address - allocator_start < allocator_size;
}
