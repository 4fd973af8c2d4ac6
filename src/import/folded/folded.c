/* Folded stacks: on each line, frames from the outermost joined by semicolons, and a count. */
#include "base/decimal.h"
#include "import/core/format.h"
#include "import/core/frames.h"

enum { LINES_TO_JUDGE_BY = 50 };

static bool is_comment(struct slice line)
{
    return line.size == 0 || (line.bytes[0] == '#' && !slice_contains(line, ";"));
}

static bool split_line(struct slice whole, struct slice *stack, struct slice *count)
{
    /* Only the end is trimmed: a line with an empty stack begins with the separating space. */
    struct slice trimmed = slice_trim(whole),
                 line = slice_between(whole.bytes, trimmed.bytes + trimmed.size);
    size_t start = MAX(slice_find_last(line, ' ') + 1, slice_find_last(line, '\t') + 1);
    double real;

    *stack = slice_trim(slice_before(line, start));
    *count = slice_from(line, start);
    return start > 0 && is_digit(count->bytes[0]) && decimal_real(*count, &real);
}

static enum match match(struct slice head)
{
    size_t lines = 0, good_lines = 0, nested_lines = 0, whole_counts = 0;
    bool starts_well = false;

    /* Refuses binary data, the logs of NVIDIA's tools, and a Chrome trace with text above it. */
    if (memchr(head.bytes, 0, head.size) || slice_starts_with(head, "==") ||
        slice_contains(head, "\n==") || slice_contains(head, "\r==") ||
        slice_contains(head, "\"traceEvents\""))
        return MATCH_NONE;
    while (head.size > 0 && lines < LINES_TO_JUDGE_BY) {
        struct slice line = slice_take_line(&head), stack, count;

        if (is_comment(slice_trim(line)))
            continue;

        bool is_good = split_line(line, &stack, &count);

        starts_well |= is_good && lines == 0;
        good_lines += is_good;
        nested_lines += is_good && slice_contains(stack, ";");
        whole_counts += is_good && slice_is_digits(count);
        lines++;
    }
    if (nested_lines > 0 && good_lines + 1 >= lines && starts_well)
        return MATCH_CERTAIN;
    /* Without any semicolon this could be a log, whose lines often end in a number too. */
    if (nested_lines == 0)
        return lines > 0 && whole_counts == lines ? MATCH_POSSIBLE : MATCH_NONE;
    return good_lines * 2 > lines || starts_well ? MATCH_POSSIBLE : MATCH_NONE;
}

static uint32_t stack_of(struct importer *importer, struct slice text)
{
    while (text.size > 0) {
        size_t start = slice_find_last(text, ';') + 1;
        struct slice frame = slice_from(text, start);
        /* py-spy writes frames like `process 12:"python train.py"`, which may hold secrets. */
        uint32_t function = slice_starts_with(frame, "process ")
                                ? import_command_line(importer, frame)
                                : import_name(importer, frame);

        import_add_frame(importer, (struct imported_frame){.function = function});
        text.size = start - (start > 0);
    }
    return import_take_stack(importer);
}

static void read(struct importer *importer, struct input *input)
{
    uint32_t thread = import_thread(importer, import_unknown_process(importer), VALUE_NULL);
    uint32_t kind = import_word(importer, "cpu"), unit = import_word(importer, UNIT_SAMPLES);
    struct slice line, stack, count;
    int64_t weight;

    while (importer_ok(importer) && input_line(input, &line)) {
        if (is_comment(slice_trim(line)) || (!input->line_is_ended && input_was_cut(input)))
            continue;
        if (split_line(line, &stack, &count) && decimal_scaled(count, 0, &weight)) {
            int64_t *row =
                import_sample_row(importer, thread, VALUE_NULL, kind, stack_of(importer, stack));

            row[SAMPLE_WEIGHT] = weight;
            row[SAMPLE_UNIT] = unit;
            import_add_row(importer);
            importer->record_count++;
            import_omit(importer, "fractions of counts", !slice_is_digits(count));
        } else if (!input->line_is_ended) {
            import_cut(importer);
        } else if (importer->record_count == 0 && !slice_contains(line, ";")) {
            import_omit(importer, "lines above the stacks", 1);
        } else {
            input_fail(input, line.bytes + line.size,
                       "expected a space and a count after the stack");
        }
    }
}

const struct import_format folded_format = {
    .name = "folded stacks",
    .record_noun = "line",
    .tool = "Flame graph tools",
    .help = "folded stacks",
    .match = match,
    .read = read,
};
