#include "query/span_union.h"

#include "query/filter.h"

struct covered_span {
    uint32_t key;
    int64_t start_ns, end_ns;
    int64_t earlier_ns; /* the time that this key's earlier spans cover */
};

bool span_union_add(struct span_union *all, uint32_t key, int64_t start_ns, int64_t duration_ns)
{
    return !span_is_timed(start_ns, duration_ns) ||
           ARRAY_PUSH(&all->spans, (struct covered_span){key, start_ns, start_ns + duration_ns});
}

static int compare_spans(const void *left, const void *right)
{
    const struct covered_span *a = left, *b = right;

    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->start_ns, b->start_ns);
}

void span_union_settle(struct span_union *all)
{
    struct covered_span *spans = all->spans.items;
    size_t kept = 0;

    ARRAY_SORT(&all->spans, compare_spans);
    for (size_t i = 0; i < all->spans.count; i++) {
        struct covered_span *last =
            kept > 0 && spans[kept - 1].key == spans[i].key ? &spans[kept - 1] : NULL;

        if (last && spans[i].start_ns <= last->end_ns) {
            last->end_ns = MAX(last->end_ns, spans[i].end_ns);
        } else {
            spans[i].earlier_ns = last ? last->earlier_ns + last->end_ns - last->start_ns : 0;
            spans[kept++] = spans[i];
        }
    }
    all->spans.count = kept;
}

static int64_t covered_before(const struct span_union *all, uint32_t key, int64_t time_ns)
{
    const struct covered_span wanted = {key, time_ns};
    size_t low = array_lower_bound(all->spans.items, all->spans.count, sizeof wanted, &wanted,
                                   compare_spans);
    const struct covered_span *span = low > 0 ? &all->spans.items[low - 1] : NULL;

    return span && span->key == key ? span->earlier_ns + MIN(time_ns, span->end_ns) - span->start_ns
                                    : 0;
}

int64_t span_union_overlap(const struct span_union *all, uint32_t key, int64_t from_ns,
                           int64_t to_ns)
{
    return from_ns < to_ns ? covered_before(all, key, to_ns) - covered_before(all, key, from_ns)
                           : 0;
}

void span_union_free(struct span_union *all)
{
    free(all->spans.items);
    *all = (struct span_union){0};
}
