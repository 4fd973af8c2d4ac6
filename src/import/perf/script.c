/* The text of `perf script`. */
#include <stdio.h>

#include "base/decimal.h"
#include "import/core/format.h"
#include "import/core/frames.h"
#include "import/perf/line.h"

enum { LINES_TO_JUDGE_BY = 200 };

struct script {
    struct importer *importer;
    bool has_times, has_tids;
    bool has_sample;
    bool skips_frames; /* the next frames belong to a record that is not a sample */
    int64_t row[MAX_COLUMNS];
    /* The latest frame is held back, as the next lines may add its source line. */
    enum { FRAME_NONE, FRAME_OF_HEADING, FRAME_OF_CHAIN } held;
    struct imported_frame frame;
    uint64_t address;
};

static bool is_indented(struct slice line)
{
    return line.size > 0 && (line.bytes[0] == '\t' || line.bytes[0] == ' ');
}

static bool names_module(const struct perf_frame *frame)
{
    return slice_starts_with(frame->module, "/") || slice_starts_with(frame->module, "[") ||
           slice_is(frame->module, "inlined");
}

/* Tests whether this is the output of perf script, and notes which fields its samples have. */
static enum match detect_fields(struct slice head, struct script *script)
{
    enum match best = MATCH_NONE;
    bool follows_sample = false;

    for (int lines = 0; head.size > 0 && lines < LINES_TO_JUDGE_BY;) {
        struct slice line = slice_take_line(&head);
        struct perf_frame frame;

        if (slice_trim(line).size == 0 || line.bytes[0] == '#')
            continue;
        lines++;
        if (line.bytes[0] == '\t') {
            if (perf_parse_frame(line, &frame) && (follows_sample || names_module(&frame)))
                best = MATCH_CERTAIN;
            continue;
        }

        struct perf_heading heading = perf_parse_heading(line);
        bool is_timed = heading.time_ns != VALUE_NULL;

        script->has_times |= is_timed;
        script->has_tids |= heading.tid != VALUE_NULL;
        follows_sample = is_timed || (heading.event.size > 0 && heading.tid != VALUE_NULL);
        if (heading.has_frame && names_module(&heading.frame))
            best = MATCH_CERTAIN;
        else if (is_timed && (heading.event.size > 0 || heading.has_frame))
            best = MAX(best, MATCH_POSSIBLE);
    }
    return best;
}

static enum match match(struct slice head)
{
    return detect_fields(head, &(struct script){0});
}

static void hold_frame(struct script *script, const struct perf_frame *frame)
{
    bool is_inlined = slice_is(frame->module, "inlined");

    script->frame = import_frame_named(
        script->importer, frame->symbol,
        is_inlined || slice_is(frame->module, "[unknown]") ? slice_of("") : frame->module);
    script->frame.inlined = is_inlined;
    script->address = frame->address;
}

/* Adds a frame of the call chain. A chain replaces any frame given on the sample's heading line. */
static void add_to_chain(struct script *script, const struct perf_frame *frame)
{
    /*
     * perf marks aliases "inlined" too, so trust the mark only if the caller has the same address.
     */
    script->frame.inlined &= frame->address == script->address;
    if (script->held == FRAME_OF_CHAIN)
        import_add_frame(script->importer, script->frame);
    hold_frame(script, frame);
    script->held = FRAME_OF_CHAIN;
}

/* With -F +srcline, "  file.c:12" or "  file.c:12 (inlined)" follows a frame. */
static void add_detail(struct script *script, struct slice text)
{
    if (script->held != FRAME_NONE && slice_ends_with(text, " (inlined)")) {
        script->frame.inlined = true;
        text.size -= strlen(" (inlined)");
    }

    size_t colon = slice_find_last(text, ':');
    int64_t line;

    if (script->held != FRAME_NONE && colon != SLICE_NOT_FOUND &&
        decimal_integer(slice_from(text, colon + 1), &line) && line > 0 && line <= INT32_MAX) {
        script->frame.file = import_name(script->importer, slice_before(text, colon));
        script->frame.line = (uint32_t)line;
    } else {
        import_omit(script->importer, "lines with further details", 1);
    }
}

static void end_sample(struct script *script)
{
    struct importer *importer = script->importer;

    if (script->has_sample) {
        if (script->held != FRAME_NONE)
            import_add_frame(importer, script->frame);
        script->row[SAMPLE_STACK] = import_take_stack(importer);
        memcpy(import_row(importer, TABLE_SAMPLES), script->row, sizeof script->row);
        import_add_row(importer);
        importer->record_count++;
    }
    script->has_sample = script->skips_frames = false;
    script->held = FRAME_NONE;
}

static uint32_t thread_of(struct importer *importer, const struct perf_heading *heading)
{
    uint32_t command = import_command_line(importer, heading->command);
    uint32_t process = import_process(importer, heading->pid);
    uint32_t thread = heading->tid == VALUE_NULL ? import_named_thread(importer, process, command)
                                                 : import_thread(importer, process, heading->tid);

    importer->threads.items[thread].name = command;
    if (heading->pid != VALUE_NULL &&
        (heading->pid == heading->tid || !importer->processes.items[process].command))
        importer->processes.items[process].command = command;
    return thread;
}

/*
 * Merges a hybrid CPU's events for each kind of core: cpu_core/cycles/P and cpu_atom/cycles:P/ both
 * become cycles:P. Raw event codes are not merged, as their meaning depends on the core.
 */
static uint32_t kind_of_event(struct importer *importer, struct slice event)
{
    static const char *const cores[] = {"cpu_core/", "cpu_atom/", "cpu_lowpower/",
                                        "armv8_",    "armv9_",    "apple_"};
    struct slice modifiers = event;
    bool is_of_core = SLICE_STARTS_WITH_ANY(event, cores);
    char merged[128];

    slice_take_until(&modifiers, '/');

    struct slice name = slice_take_until(&modifiers, '/'), code = name;
    uint64_t unused;

    if (!is_of_core || name.size == 0 || event.size >= sizeof merged ||
        slice_contains(name, "event=") || slice_contains(name, "config=") ||
        (slice_skip(&code, "r") && hexadecimal_integer(code, &unused)))
        return event.size ? import_name(importer, event) : import_word(importer, "cpu");
    slice_skip(&modifiers, ":");
    snprintf(merged, sizeof merged, "%.*s%s%.*s", (int)name.size, name.bytes,
             modifiers.size > 0 && !slice_contains(name, ":") ? ":" : "", (int)modifiers.size,
             modifiers.bytes);
    return import_word(importer, merged);
}

static void begin_sample(struct script *script, const struct perf_heading *heading)
{
    struct importer *importer = script->importer;
    bool is_clock = slice_starts_with(heading->event, "cpu-clock") ||
                    slice_starts_with(heading->event, "task-clock");
    uint32_t kind = kind_of_event(importer, heading->event);

    end_sample(script);
    import_omit(importer, "the CPUs of samples", heading->has_cpu);
    import_omit(importer, "further fields of samples, such as a tracepoint's", heading->has_fields);

    int64_t *row =
        import_sample_row(importer, thread_of(importer, heading), heading->time_ns, kind, 0);

    if (heading->period == VALUE_NULL) {
        row[SAMPLE_WEIGHT] = 1;
        row[SAMPLE_UNIT] = import_word(importer, UNIT_SAMPLES);
    } else if (is_clock) {
        row[SAMPLE_WEIGHT_NS] = heading->period;
    } else {
        row[SAMPLE_WEIGHT] = heading->period;
        row[SAMPLE_UNIT] =
            import_word(importer, slice_contains(heading->event, "cycles") ? "cycles" : "events");
    }
    memcpy(script->row, row, sizeof script->row);
    script->has_sample = true;
    if (heading->has_frame) {
        hold_frame(script, &heading->frame);
        script->held = FRAME_OF_HEADING;
    }
}

static void read_comment(struct importer *importer, struct slice line)
{
    if (slice_skip(&line, "# hostname : "))
        importer->host = import_name(importer, slice_trim(line));
    else if (slice_skip(&line, "# cmdline : "))
        importer->command = import_command_line(importer, slice_trim(line));
}

/* A line is a sample if it has the same fields as the file's other samples. */
static bool is_sample(const struct script *script, struct slice line,
                      const struct perf_heading *heading)
{
    if (script->has_times)
        return heading->time_ns != VALUE_NULL;
    if (line.bytes[0] == '#' || line.bytes[0] == '|')
        return false;
    return script->has_tids ? heading->tid != VALUE_NULL
                            : heading->event.size > 0 || heading->has_frame || !is_indented(line);
}

static void read_chain_line(struct script *script, struct slice line)
{
    struct perf_frame frame;

    if (script->skips_frames || !perf_parse_frame(line, &frame)) {
        add_detail(script, slice_trim(line));
        return;
    }
    /* If perf script prints only the fields ip and sym, a sample has no heading line. */
    if (!script->has_sample) {
        struct perf_heading none = perf_parse_heading(slice_of(""));

        begin_sample(script, &none);
    }
    add_to_chain(script, &frame);
}

/* Returns false for a line that perf script does not write. */
static bool read_line(struct script *script, struct slice line)
{
    struct importer *importer = script->importer;
    struct perf_heading heading =
        perf_parse_heading(slice_starts_with(line, "\t") ? slice_of("") : line);
    bool is_in_chain = slice_starts_with(line, "\t") ||
                       (is_indented(line) && (script->has_sample || script->skips_frames) &&
                        !is_sample(script, line, &heading));

    if (slice_trim(line).size == 0) {
        end_sample(script);
    } else if (is_in_chain) {
        read_chain_line(script, line);
    } else if (line.bytes[0] != '#' && slice_contains(line, "PERF_RECORD_")) {
        end_sample(script);
        script->skips_frames = true;
        if (slice_contains(line, "PERF_RECORD_LOST"))
            import_skip_loss(importer, "records of lost samples", 1);
        else
            import_skip(importer, "records that are not samples", 1);
    } else if (is_sample(script, line, &heading)) {
        begin_sample(script, &heading);
    } else if (line.bytes[0] == '#') {
        read_comment(importer, line);
    } else if (line.bytes[0] == '|') {
        import_omit(importer, "lines of source code", 1);
    } else if (importer->record_count == 0 && !script->has_sample) {
        import_omit(importer, "lines above the samples", 1);
    } else {
        return false;
    }
    return true;
}

static void read(struct importer *importer, struct input *input)
{
    struct script script = {.importer = importer};
    struct slice line;

    detect_fields(input->rest, &script);
    while (importer_ok(importer) && input_line(input, &line)) {
        /* A last line with no line break was cut off, unless it ends with "(MODULE)". */
        if (!input->line_is_ended && slice_trim(line).size > 0 &&
            !slice_ends_with(slice_trim(line), ")")) {
            import_cut(importer);
            /* The outer frames of this sample are missing. */
            if (line.bytes[0] == '\t')
                script.row[SAMPLE_ROOTED] = 0;
        } else if (!read_line(&script, line)) {
            input_fail(input, line.bytes, "expected a sample or a frame of perf script");
        }
    }
    end_sample(&script);
}

static bool is_closed(struct slice head)
{
    return slice_starts_with(head, "PERFILE2") || slice_starts_with(head, "2ELIFREP");
}

const struct import_format perf_script_format = {
    .name = "perf script",
    .record_noun = "sample",
    .tool = "perf",
    .help = "the text of perf script",
    .match = match,
    .read = read,
    .closed = &(const struct closed_format){is_closed, "perf's own recording",
                                            "perf script -F +pid -i", NULL, ".txt"},
};
