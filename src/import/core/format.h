/*
 * The descriptor of a format that can be imported, and the functions that choose among descriptors.
 *
 * A format is recognised by its contents, never by a file's name. A descriptor fills in one of
 * three groups of functions: for a stream of bytes, for an SQLite file, or for a folder. Every
 * other field is optional. Nothing in core/ names a format: the list is in import/formats.h.
 */
#ifndef KYMOPROF_IMPORT_CORE_FORMAT_H
#define KYMOPROF_IMPORT_CORE_FORMAT_H

#include "import/core/database.h"
#include "import/read/input.h"

enum match {
    MATCH_NONE,
    MATCH_POSSIBLE, /* enough for a file that the user named, but not for one found in a folder */
    MATCH_CERTAIN,
    MATCH_OWN_EXPORT, /* certain, and written by `kymoprof export` */
};

/* A format that only its own tool reads. The user is told how to convert it with that tool. */
struct closed_format {
    bool (*match)(struct slice head);
    const char *description; /* for messages, such as "perf's own recording" */
    const char *command;     /* the converter and its flags; if NULL, `explain` gives the advice */
    const char *output_flag; /* the converter's flag for its output file; NULL if it prints */
    const char *extension;   /* the converted file's extension */
};

struct import_format {
    const char *name;        /* shown in the coverage row */
    const char *record_noun; /* what `importer->record_count` counts, in the singular */
    const char *tool, *help; /* this format's line in `kymoprof help import` */

    /* The functions for a stream of bytes. `head` is its first MiB, decompressed and in UTF-8. */
    enum match (*match)(struct slice head);
    /* Reports a failure through import_fail or input_fail. */
    void (*read)(struct importer *importer, struct input *input);

    /* The functions for an SQLite file. */
    enum match (*match_database)(struct database *database);
    void (*read_database)(struct database *database);

    /* The functions for a folder that is imported whole, as one source. */
    bool (*match_folder)(const char *folder);
    void (*read_folder)(struct importer *importer, const char *folder);
    /* Adds the files that read_folder may read to `paths`. Returns the bytes that it will read. */
    uint64_t (*list_folder)(const char *folder, struct path_list *paths);
    /* Whether read_folder covers this subfolder, so that its files aren't imported separately. */
    bool (*owns_subfolder)(const char *path);
    /* The format reads sections: subfolders such as device_0, which only `query` lists singly. */
    bool is_section;
    /* Whether `query` lists the whole folder as well as its sections. */
    bool (*has_more_than_sections)(const char *folder);

    /* Whether `path` holds the same data as another file in `entries`, and so must be skipped. */
    bool (*is_duplicate)(const char *path, const struct path_list *entries);
    const struct closed_format *closed; /* this tool's native format, which needs converting */
    /* Called for a file that no format reads. If it knows the file, sets `err` and returns true. */
    bool (*explain)(const char *path, struct slice head, struct error *err);
};

/* All formats, followed by NULL. */
extern const struct import_format *const import_formats[];

enum file_kind {
    FILE_UNKNOWN,
    FILE_REPORT,
    FILE_UNCONVERTED, /* a profile that only its own tool can read */
    FILE_EXPORT,      /* its contents show that `kymoprof export` wrote it */
    FILE_FOREIGN,     /* another tool's profile, or a file that can't be opened */
};

/* Neither function reads from a pipe, which would consume bytes that the import needs. */
bool file_is_report(const char *path);
enum file_kind file_kind_of(const char *path);
/* Returns the format that matches the folder `path`. NULL if none does or `path` is no folder. */
const struct import_format *format_of_folder(const char *path, bool is_section);

/* Returns the format whose `closed` matches the file's head, or NULL. */
const struct import_format *format_of_closed(struct slice head);

/* Recognises the format of a newly opened input, and imports it. */
bool import_input(struct importer *importer, struct input *input);
bool import_file(struct importer *importer, const char *path);

/* Sets `err` to what the user can do with a file that no format reads. */
void advice_give(const struct input *input, struct error *err);
/* For a format's `explain`: sets `err` to `path` followed by `predicate`, and returns true. */
bool advise(const char *predicate, const char *path, struct error *err);
/* Like advise, for a table whose header lacks one of `columns`. */
bool advise_columns(const char *columns, const char *path, struct error *err);

#endif
