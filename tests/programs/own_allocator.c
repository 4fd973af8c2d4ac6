/* A program with a malloc of its own, as when an allocator is linked statically. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ARENA_BYTES = 1 << 24, ALIGNMENT = 16 };

void *malloc(size_t size)
{
    static char *next;

    if (!next)
        next = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    char *block = next;

    next += (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    return block;
}

void free(void *ptr)
{
    (void)ptr;
}

void *calloc(size_t nmemb, size_t size)
{
    void *(*volatile allocate)(size_t) = malloc;

    return allocate(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    return ptr ? memmove(calloc(1, size), ptr, size) : calloc(1, size);
}

int main(void)
{
    return puts("done") < 0;
}
