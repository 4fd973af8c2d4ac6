/*
 * C++'s new and delete. The standard library's operators call malloc and free, whose hooks count
 * them. The operators of jemalloc and tcmalloc go straight to the allocator, and are counted here.
 *
 * A program that loads C++ only later, as Python does, has no next operator, so ours are withdrawn.
 * Where the system forbids that, ours do what the standard library's operators would.
 */
#include <dlfcn.h>
#include <malloc.h>

#include "collectors/heap/inside/heap.h"

#ifdef __LP64__
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* Every form of new and delete takes at most three words, and ignores any extra ones. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

struct new_form {
    const char *symbol;
    new_function *const *next, *const *next_nothrow;
    bool is_aligned;
};

/* Finds the C++ library's operator, which calls the new-handler and throws when memory runs out. */
static new_function *library_operator(const char *symbol, uintptr_t caller)
{
    new_function *function = NULL;
    Dl_info library;
    void *handle = dladdr((void *)caller, &library)
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    void *address = handle ? dlsym(handle, symbol) : NULL;

    if (!address && (handle = dlopen("libstdc++.so.6", RTLD_LAZY)))
        address = dlsym(handle, symbol);
    memcpy(&function, &address, sizeof address);
    return function;
}

static ALWAYS_INLINE void *allocate(const struct new_form *form, struct call_site site, size_t size,
                                    size_t second, size_t third)
{
    static const char nothrow;

    next_prepare();

    new_function *next = *form->next;
    struct thread *thread = NULL;
    void *block = NULL;

    if (!next) {
        thread = thread_enter(TASK_HEAP);
        block = form->is_aligned ? memalign(second, size ? size : 1) : malloc(size ? size : 1);
    } else if (*form->next_nothrow && heap_is_allocator_code((uintptr_t)next) &&
               (thread = thread_enter(TASK_HEAP))) {
        /* Call the nothrow form, as an exception would skip thread_leave. */
        block = (*form->next_nothrow)(size, form->is_aligned ? second : (size_t)&nothrow,
                                      (size_t)&nothrow);
    }
    if (heap_leave_with(thread, site, block, size))
        return block;
    next = next ? next : library_operator(form->symbol, site.address);
    return next ? next(size, second, third) : NULL;
}

static void release(delete_function *next, void *block, size_t second, size_t third)
{
    struct thread *thread =
        next && block && heap_is_allocator_code((uintptr_t)next) ? thread_enter(TASK_HEAP) : NULL;

    if (thread) {
        heap_note_loss(thread, PRELOAD_FREE, block, 0);
        next(block, second, third);
        thread_leave();
    } else if (next) {
        next(block, second, third);
    } else {
        free(block);
    }
}

#define NEW_FORM(name, symbol, nothrow_name, is_aligned)                                           \
    NEXT_SYMBOL(new_function, name, symbol);                                                       \
    EXPORTED new_function name __asm__(symbol);                                                    \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        static const struct new_form form = {symbol, &next_##name, &next_##nothrow_name,           \
                                             is_aligned};                                          \
                                                                                                   \
        return allocate(&form, CALL_SITE(), size, second, third);                                  \
    }

#define NEW(name, symbol, is_aligned)                                                              \
    NEW_FORM(name##_nothrow, symbol NOTHROW, name##_nothrow, is_aligned)                           \
    NEW_FORM(name, symbol, name##_nothrow, is_aligned)

#define DELETE_FORM(name, symbol)                                                                  \
    NEXT_SYMBOL(delete_function, name, symbol);                                                    \
    EXPORTED delete_function name __asm__(symbol);                                                 \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        release(REAL(name), block, second, third);                                                 \
    }

#define DELETE(name, symbol, alignment)                                                            \
    DELETE_FORM(name, symbol alignment)                                                            \
    DELETE_FORM(name##_sized, symbol SIZE alignment)                                               \
    DELETE_FORM(name##_nothrow, symbol alignment NOTHROW)

NEW(new_object, "_Znw" SIZE, false)
NEW(new_array, "_Zna" SIZE, false)
NEW(new_aligned_object, "_Znw" SIZE ALIGNED, true)
NEW(new_aligned_array, "_Zna" SIZE ALIGNED, true)
DELETE(delete_object, "_ZdlPv", "")
DELETE(delete_array, "_ZdaPv", "")
DELETE(delete_aligned_object, "_ZdlPv", ALIGNED)
DELETE(delete_aligned_array, "_ZdaPv", ALIGNED)
