/* The malloc family. While the allocator runs, the thread is inside: its own calls don't count. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/heap/heap.h"

enum { EARLY_BYTES = 64 << 10, EARLY_ALIGNMENT = 16 };

NEXT(malloc);
NEXT(calloc);
NEXT(realloc);
NEXT(free);
NEXT(memalign);
NEXT(posix_memalign);
NEXT(aligned_alloc);
NEXT(valloc);
NEXT(pvalloc);

/* For dlsym, while it looks for the allocator. */
static _Alignas(EARLY_ALIGNMENT) char early_bytes[EARLY_BYTES];
static size_t early_used;

static volatile bool was_called_inside;
static uintptr_t allocator_start, allocator_size;

static void *allocate_early(size_t size)
{
    void *block = early_bytes + early_used;

    if (size >= EARLY_BYTES - early_used)
        return NULL;
    early_used += (size + EARLY_ALIGNMENT) & ~(size_t)(EARLY_ALIGNMENT - 1);
    return block;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early_bytes < EARLY_BYTES;
}

EXPORTED void *malloc(size_t size)
{
    if (!next_ready())
        return allocate_early(size);

    struct thread *thread = thread_enter(TASK_HEAP);

    if (UNLIKELY(!thread && !was_called_inside))
        was_called_inside = true;
    return heap_leave_with(thread, CALL_SITE(), next_malloc(size), size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    if (!next_ready())
        return allocate_early(nmemb * size);

    struct thread *thread = thread_enter(TASK_HEAP);

    return heap_leave_with(thread, CALL_SITE(), next_calloc(nmemb, size), nmemb * size);
}

EXPORTED void free(void *ptr)
{
    if (!ptr || is_early(ptr) || !next_ready())
        return;

    struct thread *thread = thread_enter(TASK_HEAP);

    if (thread)
        heap_note_loss(thread, PRELOAD_FREE, ptr, 0);
    next_free(ptr);
    if (thread)
        thread_leave();
}

static void *move_early(const void *block, size_t size)
{
    size_t most = block ? (size_t)(early_bytes + early_used - (const char *)block) : 0;
    void *moved = next_ready() ? next_malloc(size) : allocate_early(size);

    if (moved && block)
        memcpy(moved, block, size < most ? size : most);
    return moved;
}

/* glibc's reallocarray comes through here too. */
EXPORTED void *realloc(void *ptr, size_t size)
{
    if (UNLIKELY(is_early(ptr)) || !next_ready())
        return move_early(is_early(ptr) ? ptr : NULL, size);

    struct thread *thread = thread_enter(TASK_HEAP);

    if (thread && ptr)
        heap_note_loss(thread, PRELOAD_REALLOC_FROM, ptr, 0);

    void *moved = next_realloc(ptr, size);

    if (thread && ptr && !moved && size > 0)
        heap_note_loss(thread, PRELOAD_MOVE_FAILED, NULL, 0);
    return heap_leave_with(thread, CALL_SITE(), moved, size);
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!next_ready())
        return ENOMEM;

    struct thread *thread = thread_enter(TASK_HEAP);
    int failure = next_posix_memalign(memptr, alignment, size);

    heap_leave_with(thread, CALL_SITE(), failure ? NULL : *memptr, size);
    return failure;
}

#define RETURN_ALLOCATED(next, ...)                                                                \
    if (!next_ready() || !(next))                                                                  \
        return NULL;                                                                               \
    struct thread *thread = thread_enter(TASK_HEAP);                                               \
    return heap_leave_with(thread, CALL_SITE(), (next)(__VA_ARGS__), size)

EXPORTED void *memalign(size_t alignment, size_t size)
{
    RETURN_ALLOCATED(next_memalign, alignment, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    RETURN_ALLOCATED(next_aligned_alloc, alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    RETURN_ALLOCATED(next_valloc, size);
}

EXPORTED void *pvalloc(size_t size)
{
    RETURN_ALLOCATED(next_pvalloc, size);
}

static int note_if_allocator(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && (uintptr_t)next_malloc - start < segment->p_memsz &&
            (uintptr_t)getenv - start >= segment->p_memsz) {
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

/* libc calls whichever malloc comes first. */
bool heap_is_bypassed(void)
{
    void (*first_free)(void *);
    void *address = dlsym(RTLD_DEFAULT, "free");
    char *(*volatile duplicate)(const char *) = strdup;

    heap_is_allocator_code(0);
    memcpy(&first_free, &address, sizeof address);
    was_called_inside = false;
    first_free(duplicate(""));
    return !was_called_inside;
}
