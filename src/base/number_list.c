#include "base/number_list.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"

enum { LONGEST_TEXT_BYTES = 120 };

struct run {
    int64_t first, last, step;
};

static bool read_number(const char **next, int64_t *number)
{
    char *end;

    if (!isdigit((unsigned char)**next))
        return false;
    *number = strtoll(*next, &end, 10);
    *next = end;
    return *number <= INT32_MAX;
}

static bool skip(const char **next, char mark)
{
    bool is_there = **next == mark;

    *next += is_there;
    return is_there;
}

static bool read_run(const char **next, struct run *run)
{
    *next += strspn(*next, " ");
    *run = (struct run){.step = 1};
    if (!read_number(next, &run->first))
        return false;
    run->last = run->first;
    if (skip(next, '-') &&
        (!read_number(next, &run->last) || (skip(next, ':') && !read_number(next, &run->step))))
        return false;
    return run->first <= run->last && run->step > 0;
}

bool number_list_is_valid(const char *list)
{
    struct run run;

    do {
        if (!read_run(&list, &run))
            return false;
    } while (skip(&list, ','));
    return !*list;
}

int64_t number_list_next(const char *list, int64_t from)
{
    int64_t lowest = INT64_MAX;

    for (struct run run; read_run(&list, &run); skip(&list, ',')) {
        if (from > run.last)
            continue;

        int64_t steps = (MAX(from, run.first) - run.first + run.step - 1) / run.step;

        if (run.first + steps * run.step <= run.last)
            lowest = MIN(lowest, run.first + steps * run.step);
    }
    return lowest;
}

static void end_run(struct number_list *list)
{
    struct buffer *text = &list->text;

    if (list->count == 0 || (text->size > 0 && text->bytes[text->size - 1] == '.'))
        return;
    buffer_add_text(text, text->size > 0 ? "," : "");
    if (text->size > LONGEST_TEXT_BYTES)
        buffer_add_text(text, "...");
    else if (list->first == list->last)
        buffer_printf(text, "%" PRId64, list->first);
    else
        buffer_printf(text, "%" PRId64 "-%" PRId64, list->first, list->last);
}

void number_list_add(struct number_list *list, int64_t number)
{
    if (list->count == 0 || number != list->last + 1) {
        end_run(list);
        list->first = number;
    }
    list->last = number;
    list->count++;
}

const char *number_list_finish(struct number_list *list)
{
    end_run(list);
    return buffer_text(&list->text);
}
