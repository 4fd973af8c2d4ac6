#include "collectors/nvtx/burst.h"

enum {
    HEADER_WORDS = sizeof(struct record) / sizeof(uint64_t),
    /* The ring is in another core's cache, and one miss costs as much as many records. */
    PREFETCH_WORDS = 128,
};

static void fill(struct block *block, int column, size_t first, int64_t value)
{
    int64_t *cells = block_column(block, column);

    for (size_t row = first, end = block->rows; row < end; row++)
        cells[row] = value;
}

uint32_t burst_read(struct burst *burst, const uint8_t *bytes, uint32_t size)
{
    const uint64_t *next = (const void *)bytes, *end = next + size / sizeof *next;
    const uint64_t pop =
        record_shape(&(struct record){.kind = RECORD_POP, .domain = burst->domain});
    const uint64_t push =
        record_shape(&(struct record){.kind = RECORD_PUSH, .domain = burst->domain});
    const uint64_t sizes =
        record_shape(&(struct record){.domain_bytes = UINT8_MAX, .name_bytes = UINT16_MAX});
    const struct agent_clock clock = *burst->clock;
    const int64_t window_end_ns = burst->window_end_ns, base_depth = burst->depth;
    struct labels *labels = burst->labels;
    struct block *block = burst->block;
    int64_t *cells = block->values + block->rows, *cells_end = block->values + BLOCK_ROWS;
    int64_t time_ns = burst->latest_ns;
    /* The block has an argument column only once the slow path has written arguments to it. */
    const bool has_args = block->filled_columns > RANGE_ARG_SET;
    size_t depth = 0, first_row = block->rows;

    while (end - next >= HEADER_WORDS) {
        uint64_t shape = next[0];
        int64_t stamped_ns = agent_clock_to_ns(&clock, next[1]);

        if (shape == pop && depth > 0 && cells < cells_end) {
            time_ns = MAX(time_ns, stamped_ns);
            depth--;
            cells[RANGE_START * BLOCK_STRIDE] = burst->open[depth].start_ns;
            cells[RANGE_DURATION * BLOCK_STRIDE] = time_ns - burst->open[depth].start_ns;
            cells[RANGE_DEPTH * BLOCK_STRIDE] = base_depth + (int64_t)depth;
            cells[RANGE_DOMAIN * BLOCK_STRIDE] = burst->open[depth].slot->label.domain;
            cells[RANGE_NAME * BLOCK_STRIDE] = burst->open[depth].slot->label.name;
            if (has_args)
                cells[RANGE_ARG_SET * BLOCK_STRIDE] = burst->open[depth].slot->arg_set;
            cells++;
            next += HEADER_WORDS;
            continue;
        }

        struct record record;

        memcpy(&record, &shape, sizeof shape);

        size_t words = record_text_words(&record);
        const uint64_t *text = next + HEADER_WORDS;

        if ((shape & ~sizes) != push || words - 1 >= CACHED_TEXT_WORDS ||
            words > (size_t)(end - text) || depth == MAX_BURST_DEPTH || stamped_ns >= window_end_ns)
            break;

        const struct cached_label *slot = labels_slot(labels, shape, text, words);

        if (!labels_slot_holds(slot, shape, text, words) || slot->label.iteration_strength ||
            (slot->label.args.size > 0 && (!has_args || slot->round != labels->round)))
            break;
        __builtin_prefetch(next + PREFETCH_WORDS);
        time_ns = MAX(time_ns, stamped_ns);
        burst->open[depth].start_ns = time_ns;
        burst->open[depth++].slot = slot;
        next = text + words;
    }
    block->rows = (size_t)(cells - block->values);
    fill(block, RANGE_THREAD, first_row, burst->thread_key);
    fill(block, RANGE_STYLE, first_row, burst->style);
    if (has_args)
        fill(block, RANGE_DETAIL, first_row, 0);
    burst->latest_ns = time_ns;
    burst->open_count = depth;
    return (uint32_t)((const uint8_t *)next - bytes);
}
