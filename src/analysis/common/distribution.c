#include "analysis/common/distribution.h"

#include <assert.h>
#include <math.h>

struct value_group {
    const char *key; /* the group's texts, concatenated, each ending in NUL */
    size_t key_size;
    int64_t count, seen, total, min, max;
    double median, squared_deviations;
};

/* The sorter returns these by group, and within a group from the largest value down. */
struct grouped_value {
    int64_t group, value;
};

static void begin(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct distribution *self = (struct distribution *)sink;

    assert(count >= 1 && count - 1 <= MAX_DISTRIBUTION_TEXTS);
    self->text_count = count - 1;
    for (size_t i = 1; i < count; i++) {
        self->text_names[i - 1] =
            arena_copy(&self->names, columns[i].name, strlen(columns[i].name));
        self->failed |= !self->text_names[i - 1];
    }
}

/* Finds or adds the group that these texts name. Returns NULL when memory runs out. */
static struct value_group *group_of(struct distribution *self, const struct cell *texts)
{
    self->key.size = 0;
    for (size_t i = 0; i < self->text_count; i++) {
        const char *text = texts[i].type == CELL_TEXT ? texts[i].text : "";

        buffer_add(&self->key, text, strlen(text) + 1);
    }

    const char *key = buffer_text(&self->key);

    return self->key.failed
               ? NULL
               : GROUP_OF_BYTES(&self->groups, key, self->key.size,
                                (struct value_group){group_index_latest_bytes(&self->groups.index),
                                                     self->key.size});
}

static void add_row(struct row_sink *sink, const struct cell *cells)
{
    struct distribution *self = (struct distribution *)sink;

    if (cells[0].type != CELL_INTEGER) {
        self->unknown_count++;
        return;
    }

    struct value_group *group = self->failed ? NULL : group_of(self, cells + 1);

    if ((self->failed = !group))
        return;
    group->count++;
    value_add_to(&group->total, cells[0].integer);
    sorter_add(self->sorter, &(struct grouped_value){(int64_t)GROUP_NUMBER(&self->groups, group),
                                                     cells[0].integer});
}

void distribution_init(struct distribution *distribution)
{
    *distribution = (struct distribution){
        .sink = {begin, add_row},
        .sorter = sorter_create(sizeof(struct grouped_value), SORTER_MEMORY_BYTES),
    };
    distribution->failed = !distribution->sorter;
}

static double mean_of(const struct value_group *group)
{
    return (double)group->total / (double)group->count;
}

static void take_in_order(struct value_group *group, int64_t value)
{
    double deviation = (double)value - mean_of(group);
    int64_t place = group->seen++;

    group->max = place == 0 ? value : group->max;
    group->min = value;
    group->squared_deviations += deviation * deviation;
    /* The median is the mean of two middle values, which are the same one for an odd count. */
    group->median += place == (group->count - 1) / 2 ? (double)value / 2 : 0;
    group->median += place == group->count / 2 ? (double)value / 2 : 0;
}

static int compare_groups(const void *left, const void *right)
{
    const struct value_group *a = left, *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total)
                                : memcmp(a->key, b->key, MIN(a->key_size, b->key_size));
}

static void write_groups(struct distribution *self, struct row_sink *out)
{
    enum { FIGURE_COUNT = 8 };
    struct column columns[FIGURE_COUNT + MAX_DISTRIBUTION_TEXTS] = {
        {"share_percent"}, {"total"}, {"count"}, {"mean"},
        {"median"},        {"min"},   {"max"},   {"deviation"},
    };
    int64_t whole = 0;

    for (size_t i = 0; i < self->text_count; i++)
        columns[FIGURE_COUNT + i].name = self->text_names[i];
    for (size_t i = 0; i < self->groups.count; i++)
        value_add_to(&whole, self->groups.items[i].total);
    ARRAY_SORT(&self->groups, compare_groups);
    out->begin(out, columns, FIGURE_COUNT + self->text_count);
    for (size_t i = 0; i < self->groups.count; i++) {
        const struct value_group *group = &self->groups.items[i];
        const char *text = group->key;
        struct cell cells[COUNT_OF(columns)] = {
            cell_percent(group->total, whole),
            cell_integer(group->total),
            cell_integer(group->count),
            cell_real(mean_of(group)),
            cell_real(group->median),
            cell_integer(group->min),
            cell_integer(group->max),
            cell_real(sqrt(group->squared_deviations / (double)MAX(group->count - 1, 1))),
        };

        for (size_t k = 0; k < self->text_count; k++, text += strlen(text) + 1)
            cells[FIGURE_COUNT + k] = cell_text(*text ? text : NULL);
        out->row(out, cells);
    }
}

bool distribution_finish(struct distribution *distribution, struct row_sink *out, struct error *err)
{
    for (const struct grouped_value *next;
         out && !distribution->failed && (next = sorter_next(distribution->sorter));)
        take_in_order(&distribution->groups.items[next->group - 1], next->value);

    bool ok =
        sorter_finish(distribution->sorter, err) && (!distribution->failed || error_no_memory(err));

    if (ok && out)
        write_groups(distribution, out);
    buffer_free(&distribution->key);
    arena_free(&distribution->names);
    GROUPS_FREE(&distribution->groups);
    return ok;
}
