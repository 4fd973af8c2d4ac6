#include "import/core/format.h"

#include "report/format/format.h"

const struct import_format *format_of_closed(struct slice head)
{
    const struct import_format *const *format = import_formats;

    while (*format && !((*format)->closed && (*format)->closed->match(head)))
        format++;
    return *format;
}

/* Returns the first certain match, or else the first possible match. `database` may be NULL. */
static const struct import_format *find_format(struct slice head, struct database *database,
                                               enum match *best)
{
    const struct import_format *found = NULL;

    *best = MATCH_NONE;
    for (const struct import_format *const *next = import_formats; *next && *best < MATCH_CERTAIN;
         next++) {
        const struct import_format *format = *next;
        enum match match = database && format->match_database ? format->match_database(database)
                           : !database && format->match       ? format->match(head)
                                                              : MATCH_NONE;

        if (match > *best) {
            *best = match;
            found = format;
        }
    }
    return found;
}

const struct import_format *format_of_folder(const char *path, bool is_section)
{
    bool is_folder = file_is_folder(path);

    for (const struct import_format *const *format = import_formats; is_folder && *format;
         format++) {
        if ((*format)->match_folder && (*format)->is_section == is_section &&
            (*format)->match_folder(path))
            return *format;
    }
    return NULL;
}

static enum match match_database(struct input *input)
{
    struct importer scratch = {.path = input->path, .input = input, .err = input->err};
    struct database database;
    enum match match = MATCH_CERTAIN; /* if opening fails, the import will report why */

    if (database_open(&database, &scratch, input))
        find_format(input->rest, &database, &match);
    database_close(&database);
    import_coverage_free(&scratch.coverage);
    return match;
}

bool file_is_report(const char *path)
{
    char head[FILE_HEADER_BYTES + MARKER_BYTES];
    uint64_t size_bytes = 0;
    int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(path, &size_bytes);
    size_t size = (size_t)MIN(size_bytes, sizeof head);
    bool is_report = fd >= 0 && file_read_at(fd, 0, head, size) && format_starts_report(head, size);

    file_close(fd);
    return is_report;
}

static enum file_kind kind_of(struct input *input)
{
    struct slice head = input->rest;
    enum match match;

    if (format_starts_report(head.bytes, head.size))
        return input->is_plain ? FILE_REPORT : FILE_FOREIGN;
    if (format_of_closed(head))
        return FILE_UNCONVERTED;
    if (database_is_in(head))
        match = match_database(input);
    else
        find_format(head, NULL, &match);
    return match == MATCH_OWN_EXPORT ? FILE_EXPORT
           : match == MATCH_CERTAIN  ? FILE_FOREIGN
                                     : FILE_UNKNOWN;
}

enum file_kind file_kind_of(const char *path)
{
    struct error ignored;
    struct input input;

    if (file_size_bytes(path) == 0)
        return FILE_UNKNOWN;

    enum file_kind kind = input_open(&input, path, NULL, &ignored) ? kind_of(&input) : FILE_FOREIGN;

    input_close(&input);
    return kind;
}

/* A source that is read from several files is named after the first one's format. */
static void begin_format(struct importer *importer, const struct import_format *format)
{
    if (!importer->coverage.format) {
        importer->coverage.format = format->name;
        importer->coverage.record_noun = format->record_noun;
    }
}

static void import_database(struct importer *importer, struct input *input)
{
    struct database database;
    enum match match;

    if (database_open(&database, importer, input)) {
        const struct import_format *format = find_format(input->rest, &database, &match);

        if (format) {
            begin_format(importer, format);
            format->read_database(&database);
        } else {
            import_fail(importer,
                        "%s is an SQLite file, but lacks the tables of every format that kymoprof "
                        "imports; `kymoprof help import` lists those",
                        importer->path);
        }
    }
    database_close(&database);
}

bool import_input(struct importer *importer, struct input *input)
{
    const struct import_format *format = NULL;
    enum match match;

    importer->path = input->path;
    importer->input = input;
    importer->work_bytes = importer->work_limit_bytes = 0;
    if (database_is_in(input->rest)) {
        import_database(importer, input);
    } else if (!format_of_closed(input->rest) &&
               (format = find_format(input->rest, NULL, &match))) {
        begin_format(importer, format);
        format->read(importer, input);
    } else {
        advice_give(input, importer->err);
        importer->failed = true;
    }
    if (input_was_cut(input))
        import_cut(importer);
    importer->failed |= input->failed;
    importer->input = NULL;
    return !importer->failed;
}

bool import_file(struct importer *importer, const char *path)
{
    struct input input;

    if (importer->failed)
        return false;
    importer->failed = !input_open(&input, path, importer->progress, importer->err) ||
                       !import_input(importer, &input);
    input_close(&input);
    return !importer->failed;
}
