#include "base/intervals.h"

static size_t first_ending_after(const struct intervals *intervals, uint64_t address)
{
    return ARRAY_COUNT_UP_TO(&intervals->sorted, struct interval, end, address);
}

bool intervals_put(struct intervals *intervals, struct interval added)
{
    size_t count = intervals->sorted.count;

    if (added.start >= added.end)
        return true;
    if (!ARRAY_RESERVE(&intervals->sorted, count + 2))
        return false;

    struct interval *items = intervals->sorted.items, pieces[3];
    size_t first = first_ending_after(intervals, added.start), past = first, piece_count = 0;

    while (past < count && items[past].start < added.end)
        past++;
    if (past > first && items[first].start < added.start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = added.start;
    }
    pieces[piece_count++] = added;
    if (past > first && items[past - 1].end > added.end) {
        pieces[piece_count] = items[past - 1];
        pieces[piece_count++].start = added.end;
    }
    memmove(items + first + piece_count, items + past, (count - past) * sizeof *items);
    memcpy(items + first, pieces, piece_count * sizeof *items);
    intervals->sorted.count = count - (past - first) + piece_count;
    return true;
}

bool intervals_copy(struct intervals *to, const struct intervals *from)
{
    if (!ARRAY_RESERVE(&to->sorted, from->sorted.count))
        return false;
    to->sorted.count = from->sorted.count;
    for (size_t i = 0; i < from->sorted.count; i++)
        to->sorted.items[i] = from->sorted.items[i];
    return true;
}

struct interval *intervals_find(const struct intervals *intervals, uint64_t address)
{
    size_t i = first_ending_after(intervals, address);

    if (i == intervals->sorted.count || intervals->sorted.items[i].start > address)
        return NULL;
    return &intervals->sorted.items[i];
}

void intervals_free(struct intervals *intervals)
{
    free(intervals->sorted.items);
    *intervals = (struct intervals){0};
}
