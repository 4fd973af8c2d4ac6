#include "os/library.h"

#include "base/array.h"
#include "os/windows/system.h"

bool library_find(const char *name, struct buffer *path)
{
    wchar_t *wide = wide_of(name), found[4 * MAX_PATH];
    DWORD count = wide ? SearchPathW(NULL, wide, NULL, COUNT_OF(found), found, NULL) : 0;

    free(wide);
    path->size = 0;
    wide_add(path, found, count < COUNT_OF(found) ? count : 0);
    return path->size > 0;
}
