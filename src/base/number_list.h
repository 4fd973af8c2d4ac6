/* Sets of whole numbers, written as "0-3,8,16-63:8". A step such as ":8" means every eighth. */
#ifndef KYMOPROF_BASE_NUMBER_LIST_H
#define KYMOPROF_BASE_NUMBER_LIST_H

#include "base/buffer.h"

bool number_list_is_valid(const char *list);
/* Returns the list's lowest number that is at least `from`, or INT64_MAX. */
int64_t number_list_next(const char *list, int64_t from);

static inline bool number_list_has(const char *list, int64_t number)
{
    return number_list_next(list, number) == number;
}

/* Formats ascending numbers like "0-3,8", cut with "..." if too long. A zeroed struct is empty. */
struct number_list {
    struct buffer text;
    int64_t count, first, last; /* `first` and `last` bound the run not yet written */
};

void number_list_add(struct number_list *list, int64_t number);
/* Returns the list's text. Call this only once, and free `list->text` afterwards. */
const char *number_list_finish(struct number_list *list);

#endif
