/* An SQLite VFS over an open descriptor, needed as our output has no name until it is complete. */
#ifndef KYMOPROF_EXPORT_SQLITE_FILE_H
#define KYMOPROF_EXPORT_SQLITE_FILE_H

#include <sqlite3.h>
#include <stdbool.h>

#include "base/text.h"

struct sqlite_file {
    sqlite3_vfs vfs;
    sqlite3_vfs *standard; /* SQLite's default VFS, for the temporary files of a large sort */
    struct short_text name;
    int fd;      /* owned by the caller */
    int failure; /* the errno of a read or write that failed */
};

/* Turn the journal off before writing to `*database`. Call sqlite_file_close even on a failure. */
bool sqlite_file_open(struct sqlite_file *file, int fd, sqlite3 **database);
void sqlite_file_close(struct sqlite_file *file, sqlite3 *database);

#endif
