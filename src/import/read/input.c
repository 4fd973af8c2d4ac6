#include "import/read/input.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "import/read/resources.h"
#include "os/file.h"

enum {
    /* Each read is a quarter of the first window's size, so that its bytes fit the CPU's cache. */
    READS_IN_HEAD = 4,
    MIN_READ_BYTES = 64,
    MAX_CODINGS = 4,
    SUMMED_BYTES = 240,
};

#define CURE "; mend it, or export it again"

/* Counts line breaks (LF, CRLF or a lone CR). May read one byte past the end, into the padding. */
static uint64_t count_lines(const char *bytes, size_t size)
{
    uint64_t count = 0;

    for (const char *next = bytes, *end = bytes + size;
         (next = memchr(next, '\r', (size_t)(end - next))); next++)
        count += slice_line_break_size((struct slice){next, MAX_LINE_BREAK_BYTES}) == 1;
    /* An 8-bit sum lets the compiler vectorise the loop over many bytes at once. */
    for (; size >= SUMMED_BYTES; bytes += SUMMED_BYTES, size -= SUMMED_BYTES) {
        uint8_t sum = 0;

#pragma GCC unroll 15
        for (size_t i = 0; i < SUMMED_BYTES; i++)
            sum = (uint8_t)(sum + (bytes[i] == '\n'));
        count += sum;
    }
    for (size_t i = 0; i < size; i++)
        count += bytes[i] == '\n';
    return count;
}

static uint64_t input_offset_of(const struct input *input, const char *place)
{
    return input->window_offset + (uint64_t)(place - input->window.bytes);
}

/* Finds the number (from 0) of the line that contains `place`, and that line's start offset. */
static void locate(const struct input *input, const char *place, uint64_t *line, uint64_t *offset)
{
    struct slice before = slice_between(input->window.bytes, place);
    uint64_t breaks = count_lines(before.bytes, before.size);

    *line = input->window_line + breaks;
    while (breaks && before.bytes[before.size - 1] != '\n' && before.bytes[before.size - 1] != '\r')
        before.size--;
    *offset = breaks ? input->window_offset + before.size : input->line_offset;
}

static void drop_used_bytes(struct input *input)
{
    if (!input->window.bytes)
        return;
    /* An empty `rest` may point outside the window, so it is recomputed from the window's end. */
    input->rest.bytes = input->window.bytes + input->window.size - input->rest.size;
    locate(input, input->rest.bytes, &input->window_line, &input->line_offset);
    input->window_offset = input_offset_of(input, input->rest.bytes);
    memmove(input->window.bytes, input->rest.bytes, input->rest.size);
    input->window.size = input->rest.size;
}

static bool read_more(struct input *input, size_t wanted)
{
    drop_used_bytes(input);

    struct buffer *window = &input->window;
    size_t goal = window->size + wanted, size;

    if (!buffer_reserve(window, wanted + MIN_READ_BYTES + INPUT_PADDING_BYTES)) {
        input->failed = true;
        return error_no_memory(input->err);
    }
    while (window->size < goal && !input->at_end && !input->failed) {
        input->failed = !decoder_read(input->decoder, window->bytes + window->size,
                                      goal - window->size + MIN_READ_BYTES, &size, input->err);
        window->size += size;
        input->at_end = size == 0;
    }
    if (input->failed)
        resources_note_if_memory(input->err);
    memset(window->bytes + window->size, 0, INPUT_PADDING_BYTES);
    input->rest = (struct slice){window->bytes, window->size};
    return !input->failed;
}

bool input_more(struct input *input)
{
    if (input->at_end || input->failed)
        return !input->failed;
    if (input->rest.size >= INPUT_MAX_PIECE_BYTES) {
        input->failed = true;
        return error_set(input->err,
                         "%s has a line, event or profile of more than %d MiB at byte %s, which is "
                         "the limit; split it, or record less",
                         input->path, INPUT_MAX_PIECE_BYTES >> 20,
                         text_count((int64_t)input_offset_of(input, input->rest.bytes)).text);
    }
    /* A long piece is parsed again after each read. Doubling the window keeps that cost linear. */
    return read_more(input, MAX(MIN(input->rest.size, INPUT_MAX_PIECE_BYTES - input->rest.size),
                                input->read_bytes));
}

bool input_open(struct input *input, const char *path, struct progress *progress, struct error *err)
{
    return input_open_sized(input, path, INPUT_HEAD_BYTES, progress, err);
}

bool input_open_sized(struct input *input, const char *path, size_t head_bytes,
                      struct progress *progress, struct error *err)
{
    bool is_standard = strcmp(path, "-") == 0;

    *input = (struct input){
        .path = is_standard ? "standard input" : path,
        .is_plain = !is_standard && file_size_bytes(path) > 0,
        .err = err,
        .read_bytes = head_bytes / READS_IN_HEAD,
        .decoder = decoder_open(path, progress, err),
    };
    for (int codings = 0; input->decoder && read_more(input, head_bytes); codings++) {
        enum coding coding = coding_of(input->rest);

        if (coding == CODING_NONE) {
            if (slice_starts_with(input->rest, "\xef\xbb\xbf"))
                input_move_to(input, input->rest.bytes + 3);
            return true;
        }
        if (codings == MAX_CODINGS) {
            error_set(err,
                      "%s is compressed more than %d times over, which is the limit; "
                      "decompress it first",
                      input->path, MAX_CODINGS);
            break;
        }
        input->decoder = decoder_wrap(input->decoder, input->rest, coding);
        if (!input->decoder)
            error_no_memory(err);
        input->window.size = input->rest.size = 0;
        input->at_end = input->is_plain = false;
    }
    resources_note_if_memory(err);
    input->failed = true;
    return false;
}

void input_close(struct input *input)
{
    decoder_close(input->decoder);
    buffer_free(&input->window);
}

bool input_read_all(struct input *input)
{
    while (!input->at_end && input_more(input))
        continue;
    return !input->failed;
}

/* Takes the next line. The search for its end starts after `known_size` bytes. */
static bool take_line(struct input *input, size_t known_size, struct slice *line)
{
    size_t size;

    /* Also reads more if the line break is at the window's end, as a CRLF may be split there. */
    while ((size = known_size + slice_line_size(slice_from(input->rest, known_size))) +
                   MAX_LINE_BREAK_BYTES >
               input->rest.size &&
           !input->at_end) {
        if (!input_more(input))
            return false;
    }
    if (input->rest.size == 0 || input->failed)
        return false;
    *line = slice_before(input->rest, size);
    input->line_is_ended = size < input->rest.size;
    input_move_to(input, line->bytes + size + slice_line_break_size(slice_from(input->rest, size)));
    return true;
}

bool input_line(struct input *input, struct slice *line)
{
    return take_line(input, 0, line);
}

struct slice input_extend_line(struct input *input, struct slice *line)
{
    size_t taken = (size_t)(input->rest.bytes - line->bytes);

    input_move_to(input, line->bytes);
    if (!take_line(input, taken, line))
        *line = input->rest;
    return slice_from(*line, taken);
}

static bool copy_rest(struct input *input, int fd)
{
    do {
        if (!file_write_all(fd, input->rest.bytes, input->rest.size))
            return false;
        input_move_to(input, input->rest.bytes + input->rest.size);
    } while (!input->at_end && input_more(input));
    return !input->failed;
}

int input_to_temporary(struct input *input, struct buffer *path)
{
    int fd = file_create_temporary(path);

    if (fd >= 0 && copy_rest(input, fd))
        return fd;
    if (!input->failed) {
        file_temporary_failed(input->err);
        resources_note(input->err);
    }
    file_close(fd);
    if (fd >= 0 && path)
        file_remove(path->bytes);
    return -1;
}

uint64_t input_known_bytes(const struct input *input)
{
    return input->is_plain ? file_size_bytes(input->path)
                           : input->window_offset + input->window.size;
}

bool input_fail(struct input *input, const char *place, const char *format, ...)
{
    char problem[1024];
    uint64_t line, line_offset, offset = input_offset_of(input, place);
    va_list arguments;

    if (input->failed)
        return false;
    input->failed = true;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    locate(input, place, &line, &line_offset);
    return error_set(input->err,
                     "%s, line %" PRIu64 ", column %" PRIu64 " (byte %" PRIu64 "): %s" CURE,
                     input->path, line + 1, offset - line_offset + 1, offset, problem);
}

bool input_fail_binary(struct input *input, const char *place, const char *problem)
{
    input->failed = true;
    return error_set(input->err, "%s, byte %" PRIu64 ": %s; copy or export it again", input->path,
                     input_offset_of(input, place), problem);
}
