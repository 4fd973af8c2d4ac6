#include "import/read/decoder.h"

#include <errno.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"
#include "base/utf8.h"
#include "import/read/utf16.h"
#include "os/file.h"

enum {
    READ_BYTES = 128 << 10,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    /* Past this size, output may be at most MAX_RATIO times the input. Gzip alone gives 1,032. */
    FREELY_DECODED_BYTES = 64 << 20,
    MAX_RATIO = 10000,
};

static const char no_memory[] = "out of memory",
                  large_window[] = "its zstd window is more than 128 MiB, which is the limit";

struct decoder {
    enum coding coding;
    const char *path;

    int fd;
    struct progress *progress;

    struct decoder *below;
    struct buffer held;
    struct slice pending; /* the part of `held` that is not yet decoded */
    uint64_t taken_bytes, given_bytes;
    bool is_midway, is_finished;
    z_stream gzip;
    ZSTD_DStream *zstd;
};

enum coding coding_of(struct slice head)
{
    if (slice_starts_with(head, "\x1f\x8b"))
        return CODING_GZIP;
    /* The second signature is the skippable frame that pzstd begins with. */
    if (slice_starts_with(head, "\x28\xb5\x2f\xfd") || slice_starts_with(head, "\x50\x2a\x4d\x18"))
        return CODING_ZSTD;
    if (slice_starts_with(head, "\xff\xfe"))
        return CODING_UTF16_LITTLE;
    if (slice_starts_with(head, "\xfe\xff"))
        return CODING_UTF16_BIG;
    return CODING_NONE;
}

struct decoder *decoder_open(const char *path, struct progress *progress, struct error *err)
{
    int fd = file_open_stream(path);
    struct decoder *decoder = fd >= 0 ? malloc(sizeof *decoder) : NULL;

    if (decoder)
        *decoder = (struct decoder){.path = path, .fd = fd, .progress = progress};
    else if (errno == ESPIPE)
        error_set(err, "%s is a device; name a file, a folder or a pipe", path);
    else
        error_from_errno(err, "cannot open %s", path);
    if (!decoder)
        file_close(fd);
    return decoder;
}

struct decoder *decoder_wrap(struct decoder *below, struct slice head, enum coding coding)
{
    struct decoder *decoder = malloc(sizeof *decoder);

    if (!decoder) {
        decoder_close(below);
        return NULL;
    }
    *decoder = (struct decoder){.coding = coding, .path = below->path, .fd = -1, .below = below};
    buffer_add(&decoder->held, head.bytes, head.size);
    decoder->pending = (struct slice){decoder->held.bytes, decoder->held.size};
    decoder->taken_bytes = head.size;

    bool ready = coding == CODING_GZIP
                     ? inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) == Z_OK
                     : coding != CODING_ZSTD || (decoder->zstd = ZSTD_createDStream());

    if (ready && !decoder->held.failed)
        return decoder;
    decoder_close(decoder);
    return NULL;
}

/* Each step function decodes what it can of the pending bytes, and returns NULL or a problem. */

static const char *step_gzip(struct decoder *decoder, char *bytes, size_t capacity, size_t *size)
{
    z_stream *gzip = &decoder->gzip;

    /* Skips zeros and line breaks, which may follow a gzip member. */
    while (!decoder->is_midway && decoder->pending.size > 0 &&
           strchr("\r\n", decoder->pending.bytes[0]))
        decoder->pending = slice_from(decoder->pending, 1);
    if (!decoder->is_midway && decoder->pending.size == 0)
        return NULL;
    gzip->next_in = (const Bytef *)decoder->pending.bytes;
    gzip->avail_in = (uInt)decoder->pending.size;
    gzip->next_out = (Bytef *)bytes;
    gzip->avail_out = (uInt)MIN(capacity, UINT32_MAX);

    int result = inflate(gzip, Z_NO_FLUSH);

    *size = (size_t)((char *)gzip->next_out - bytes);
    decoder->pending = (struct slice){(const char *)gzip->next_in, gzip->avail_in};
    decoder->is_midway = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(gzip);
    if (result == Z_MEM_ERROR)
        return no_memory;
    return result == Z_OK || result == Z_BUF_ERROR ? NULL : gzip->msg ? gzip->msg : zError(result);
}

static const char *step_zstd(struct decoder *decoder, char *bytes, size_t capacity, size_t *size)
{
    ZSTD_inBuffer in = {decoder->pending.bytes, decoder->pending.size, 0};
    ZSTD_outBuffer out = {bytes, capacity, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &out, &in);

    *size = out.pos;
    decoder->pending = slice_from(decoder->pending, in.pos);
    if (in.pos > 0 || out.pos > 0)
        decoder->is_midway = result != 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return no_memory;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return large_window;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

/* The byte order mark is converted to UTF-8 like any character, and input_open then skips it. */
static const char *step_utf16(struct decoder *decoder, char *bytes, size_t capacity, size_t *size)
{
    const uint8_t *next = (const uint8_t *)decoder->pending.bytes;
    bool is_big_endian = decoder->coding == CODING_UTF16_BIG;
    uint16_t units[4096];
    size_t count =
        MIN(MIN(decoder->pending.size / 2, COUNT_OF(units)), capacity / MAX_UTF8_BYTES_PER_UNIT);

    for (size_t i = 0; i < count; i++, next += 2)
        units[i] = (uint16_t)(next[is_big_endian] | next[!is_big_endian] << 8);
    /* A high surrogate at the end is held back until its low surrogate has been read. */
    count -= count > 0 && utf16_is_high_surrogate(units[count - 1]);
    if (count > 0 && (*size = utf16_to_utf8(units, count, bytes)) == 0)
        return "invalid UTF-16";
    decoder->pending = slice_from(decoder->pending, count * 2);
    decoder->is_midway = decoder->pending.size > 0;
    return NULL;
}

static bool take_more(struct decoder *decoder, struct error *err)
{
    struct buffer *held = &decoder->held;
    size_t size;

    memmove(held->bytes, decoder->pending.bytes, decoder->pending.size);
    held->size = decoder->pending.size;

    char *room = buffer_reserve(held, READ_BYTES);

    if (!room)
        return error_no_memory(err);
    if (!decoder_read(decoder->below, room, READ_BYTES, &size, err))
        return false;
    decoder->pending = (struct slice){held->bytes, held->size + size};
    decoder->taken_bytes += size;
    decoder->is_finished = size == 0;
    return true;
}

static uint64_t used_bytes(const struct decoder *decoder)
{
    return decoder->taken_bytes - decoder->pending.size;
}

static bool fail(const struct decoder *decoder, const char *problem, struct error *err)
{
    if (problem == no_memory)
        return error_no_memory(err);
    return error_set(err, "%s cannot be decoded near byte %s: %s; %s", decoder->path,
                     text_count((int64_t)used_bytes(decoder)).text, problem,
                     problem == large_window ? "decompress it first, with zstd -d --long=31"
                                             : "copy it again");
}

/* Limits the ratio of decoded bytes to the file's own bytes, over all nested codings together. */
static bool check_ratio(const struct decoder *decoder, struct error *err)
{
    const struct decoder *lowest = decoder;

    while (lowest->below->coding != CODING_NONE)
        lowest = lowest->below;
    return decoder->given_bytes <= FREELY_DECODED_BYTES ||
           decoder->given_bytes / MAX_RATIO <= used_bytes(lowest) ||
           error_set(err,
                     "%s decompresses to more than %s times its size, which is the limit; if you "
                     "trust it, decompress it first",
                     decoder->path, text_count(MAX_RATIO).text);
}

bool decoder_read(struct decoder *decoder, char *bytes, size_t capacity, size_t *size,
                  struct error *err)
{
    *size = 0;
    if (decoder->coding == CODING_NONE) {
        ptrdiff_t got = file_read_some(decoder->fd, bytes, capacity);

        if (got < 0)
            return error_from_errno(err, "cannot read %s", decoder->path);
        *size = (size_t)got;
        progress_advance(decoder->progress, *size);
        return true;
    }
    while (*size == 0 && !decoder->is_finished) {
        size_t before = decoder->pending.size;
        const char *problem =
            (decoder->coding == CODING_GZIP   ? step_gzip
             : decoder->coding == CODING_ZSTD ? step_zstd
                                              : step_utf16)(decoder, bytes, capacity, size);

        if (problem)
            return fail(decoder, problem, err);
        if (*size == 0 && decoder->pending.size == before && !take_more(decoder, err))
            return false;
    }
    decoder->given_bytes += *size;
    return check_ratio(decoder, err);
}

bool decoder_was_cut(const struct decoder *decoder)
{
    return decoder &&
           ((decoder->is_finished && decoder->is_midway) || decoder_was_cut(decoder->below));
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->coding == CODING_GZIP)
        inflateEnd(&decoder->gzip);
    ZSTD_freeDStream(decoder->zstd);
    decoder_close(decoder->below);
    buffer_free(&decoder->held);
    file_close(decoder->fd);
    free(decoder);
}
