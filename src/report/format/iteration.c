#include "report/format/iteration.h"

#include <strings.h>

#include "base/array.h"
#include "base/decimal.h"

enum { MAX_NUMBER_DIGITS = 18 };

/* The usual names of iterations, least certain first. "step 3" matches; a bare "step" does not. */
static const struct {
    const char *stem;
    bool needs_number;
} usual_names[] = {
    {"batch", true},          {"step", true},        {"iter", true},
    {"train step", false},    {"train_step", false}, {"training step", false},
    {"training_step", false}, {"iteration", false},  {"ProfilerStep", true},
};

/* Parses the end of a name, such as the "_12" of "step_12". An empty `rest` gives -1. */
static bool parse_number(const char *rest, size_t size, int64_t *number)
{
    size_t i = 0;

    *number = -1;
    if (size == 0)
        return true;
    while (i < size && strchr(" _-#:=", rest[i]))
        i++;

    struct slice digits = {rest + i, size - i};

    return digits.size <= MAX_NUMBER_DIGITS && slice_is_digits(digits) &&
           decimal_integer(digits, number);
}

struct iteration_mark iteration_mark_of(const char *name, size_t size, const char *chosen)
{
    int64_t number;

    if (chosen) {
        size_t stem = strlen(chosen);
        bool matches = size >= stem && memcmp(name, chosen, stem) == 0 &&
                       parse_number(name + stem, size - stem, &number);

        return (struct iteration_mark){matches ? number : -1, matches};
    }
    for (size_t i = 0; i < COUNT_OF(usual_names); i++) {
        size_t stem = strlen(usual_names[i].stem);

        if (size >= stem && strncasecmp(name, usual_names[i].stem, stem) == 0 &&
            parse_number(name + stem, size - stem, &number) &&
            (number >= 0 || !usual_names[i].needs_number))
            return (struct iteration_mark){number, (int)i + 1};
    }
    return (struct iteration_mark){-1, 0};
}

int64_t iteration_begin(struct iteration_counter *counter, struct iteration_mark mark)
{
    if (mark.strength > counter->strength)
        *counter = (struct iteration_counter){.strength = mark.strength};
    if (mark.number >= 0 || mark.strength < counter->strength)
        return mark.number;
    return counter->unnumbered++;
}
