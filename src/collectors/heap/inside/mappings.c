/* Hooks the program's anonymous mappings, except those that hold malloc's blocks. */
#undef _FILE_OFFSET_BITS /* so that mmap and mmap64 are two functions */
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "collectors/heap/inside/heap.h"

#define NEXT_MAPPING(name) NEXT_OF_KIND(NEXT_REDIRECTED_MAPPING, name, name, #name)

NEXT_MAPPING(mmap);
NEXT_MAPPING(mmap64);
NEXT_MAPPING(munmap);
NEXT_MAPPING(mremap);
NEXT_MAPPING(mprotect);

static size_t whole_pages(size_t size)
{
    size_t page_bytes = (size_t)getpagesize();

    return (size + page_bytes - 1) & ~(page_bytes - 1);
}

/* Like heap_enter, but skips the allocator's own calls, such as those of its background threads. */
static struct thread *enter_from(struct call_site site)
{
    struct thread *thread = heap_enter();

    if (!thread || !heap_is_allocator_code(site.address))
        return thread;
    thread_leave();
    return NULL;
}

static void *leave_with_mapping(struct thread *thread, struct call_site site, void *start,
                                size_t size, int protection, int flags)
{
    if (!thread)
        return start;
    if (start != MAP_FAILED && (flags & MAP_ANONYMOUS) && protection != PROT_NONE)
        heap_note_gain(thread, PRELOAD_MAP, &site, start, whole_pages(size));
    else if (start != MAP_FAILED && (flags & (MAP_ANONYMOUS | MAP_FIXED)))
        heap_note_loss(thread, flags & MAP_ANONYMOUS ? PRELOAD_RESERVE : PRELOAD_UNMAP, start,
                       whole_pages(size));
    thread_leave();
    return start;
}

#define RETURN_MAPPED(next)                                                                        \
    struct thread *thread = enter_from(CALL_SITE());                                               \
    return leave_with_mapping(thread, CALL_SITE(), (next)(addr, len, prot, flags, fd, offset),     \
                              len, prot, flags)

EXPORTED void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    RETURN_MAPPED(next_mmap);
}

EXPORTED void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    RETURN_MAPPED(next_mmap64);
}

EXPORTED int munmap(void *addr, size_t len)
{
    threads_await_python_walks();

    struct thread *thread = enter_from(CALL_SITE());

    if (!thread)
        return next_munmap(addr, len);
    /* Record nothing for an unaligned address, as munmap will then fail. */
    if ((uintptr_t)addr % PAGE_BYTES == 0)
        heap_note_loss(thread, PRELOAD_UNMAP, addr, whole_pages(len));

    int result = next_munmap(addr, len);

    thread_leave();
    return result;
}

EXPORTED void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    enum { KEEPS_OLD_RANGE = 4 }; /* MREMAP_DONTUNMAP */
    struct call_site site = CALL_SITE();
    va_list more;

    va_start(more, flags);

    void *place = flags & (MREMAP_FIXED | KEEPS_OLD_RANGE) ? va_arg(more, void *) : NULL;

    va_end(more);

    struct thread *thread = enter_from(site);

    if (!thread)
        return next_mremap(addr, old_len, new_len, flags, place);
    heap_note_loss(thread, PRELOAD_REMAP_FROM, addr, whole_pages(old_len));

    void *moved = next_mremap(addr, old_len, new_len, flags, place);

    if (moved == MAP_FAILED)
        heap_note_loss(thread, PRELOAD_MOVE_FAILED, NULL, 0);
    else
        heap_note_gain(thread, PRELOAD_REMAP_TO, &site, moved, whole_pages(new_len));
    thread_leave();
    return moved;
}

/* Runtimes such as V8 reserve their heap, and then make it accessible piece by piece. */
EXPORTED int mprotect(void *addr, size_t len, int prot)
{
    struct call_site site = CALL_SITE();
    struct thread *thread = enter_from(site);
    int result = next_mprotect(addr, len, prot);

    if (!thread)
        return result;
    if (result == 0 && prot == PROT_NONE)
        heap_note_loss(thread, PRELOAD_CLOSE, addr, whole_pages(len));
    else if (result == 0)
        heap_note_gain(thread, PRELOAD_OPEN, &site, addr, whole_pages(len));
    thread_leave();
    return result;
}
