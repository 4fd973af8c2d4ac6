/*
 * An event as Chrome's and Perfetto's formats show it: a category, a name and arguments.
 *
 * First come the arguments that PyTorch's traces also have, under PyTorch's well-known names. Next
 * are the other stored columns, under their SQL names. Last are the event's own, "carried"
 * arguments. The prefix "args." is added to a carried key that could clash with those names, or
 * that already starts with "args.".
 */
#ifndef KYMOPROF_EXPORT_EVENT_DESCRIPTION_H
#define KYMOPROF_EXPORT_EVENT_DESCRIPTION_H

#include "base/buffer.h"
#include "base/slice.h"
#include "query/row_sink.h"
#include "report/read/reader.h"

/* There is room for every column, and for the few arguments that are computed from columns. */
enum { MAX_ARGUMENTS = MAX_COLUMNS + 8 };

struct argument {
    const char *name;
    bool is_carried;   /* the name is the event's own key, and may need escaping */
    struct cell value; /* unused for a list */
    int list_size;
    int64_t list[AXIS_COUNT];
};

struct description {
    const char *category, *name;
    char name_text[48];
    /* An entry with no value only keeps carried keys from using its name. */
    struct argument arguments[MAX_ARGUMENTS];
    size_t argument_count, next_argument;
    struct slice carried; /* the event's own arguments that description_next has yet to return */
};

void description_begin(struct description *description, const char *category, const char *name);
/* VALUE_NULL and NULL add no argument. */
void description_add_integer(struct description *description, const char *name, int64_t value);
void description_add_text(struct description *description, const char *name, const char *text);
/*
 * Adds a row's columns, except those in the mask `skipped`. Also sets `description->carried`, which
 * is valid until the next call of report_args.
 */
void description_add_columns(struct description *description, struct report *report,
                             enum table table, const int64_t *row, uint32_t skipped);
/* Describes a row of one of SPAN_TABLES. `host_pid` is the exported pid of the row's process. */
void description_of_span(struct description *description, struct report *report, enum table table,
                         const int64_t *row, int32_t host_pid);
/* Takes the next argument, or returns false at the end. Its name may point into `scratch`. */
bool description_next(struct description *description, struct argument *argument,
                      struct buffer *scratch);

#endif
