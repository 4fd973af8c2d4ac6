#include "os/library.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "os/file.h"

enum {
    REST_OF_HEADER_BYTES = 24,
    REST_OF_ENTRY_BYTES = 12,
};

/* Accepts only a 64-bit ELF file, as ld.so skips a 32-bit library of the same name. */
static bool try_file(struct buffer *path, const char *folder, size_t folder_size, const char *name)
{
    unsigned char start[EI_NIDENT];
    uint64_t size_bytes;

    path->size = 0;
    buffer_printf(path, "%.*s%s%s", (int)folder_size, folder, folder_size ? "/" : "", name);

    int fd = file_open_regular(buffer_text(path), &size_bytes);
    bool fits = fd >= 0 && file_read_at(fd, 0, start, sizeof start) &&
                memcmp(start, ELFMAG, SELFMAG) == 0 && start[EI_CLASS] == ELFCLASS64;

    file_close(fd);
    return fits;
}

static bool try_folders(struct buffer *path, const char *list, const char *name)
{
    for (size_t size; list && *list; list += size + (list[size] == ':')) {
        size = strcspn(list, ":");
        if (try_file(path, list, size, name))
            return true;
    }
    return false;
}

/* Searches ld.so's cache. Like ld.so, takes the first entry if several folders have the library. */
static bool try_cache(struct buffer *path, const char *name)
{
    static const char magic[] = "glibc-ld.so.cache1.1";
    struct buffer cache = {0};
    bool is_found = false;

    file_read_whole("/etc/ld.so.cache", &cache);

    /* Search for the table, as a copy of it in an older format may come first. */
    const char *table = memmem(buffer_text(&cache), cache.size, magic, strlen(magic));
    size_t size = table ? cache.size - (size_t)(table - cache.bytes) : 0;
    struct cursor entries = cursor_over(table, size);

    cursor_bytes(&entries, strlen(magic));

    uint64_t count = cursor_unsigned(&entries, 4);

    cursor_bytes(&entries, REST_OF_HEADER_BYTES);
    for (; table && !is_found && count > 0 && cursor_bytes(&entries, 4); count--) {
        uint64_t key = cursor_unsigned(&entries, 4), file = cursor_unsigned(&entries, 4);

        is_found = cursor_bytes(&entries, REST_OF_ENTRY_BYTES) && key < size && file < size &&
                   strcmp(table + key, name) == 0 && try_file(path, "", 0, table + file);
    }
    buffer_free(&cache);
    return is_found;
}

bool library_find(const char *name, struct buffer *path)
{
    if (strchr(name, '/'))
        return try_file(path, "", 0, name);
    return try_folders(path, getenv("LD_LIBRARY_PATH"), name) || try_cache(path, name) ||
           try_folders(path, "/usr/lib/" KYMOPROF_PROCESSOR "-linux-gnu:/usr/lib64:/usr/lib", name);
}
