#include "report/copy/copy.h"

#include "os/file.h"
#include "report/copy/redacted_copy.h"
#include "report/format/catalog.h"

enum { COPY_BYTES = 1 << 20 };

struct places {
    ARRAY(struct chunk_place) all;
};

static bool add_place(void *context, uint64_t source, const struct chunk_place *place)
{
    struct places *places = context;

    (void)source;
    return ARRAY_PUSH(&places->all, *place);
}

static bool write_out(struct report_copy *copy, const struct buffer *bytes, struct error *err)
{
    progress_advance(copy->progress, bytes->size);
    copy->cannot_write = !file_write_all(copy->to, bytes->bytes, bytes->size);
    return !copy->cannot_write || error_from_errno(err, "cannot write %s", copy->name);
}

static bool copy_span(struct report_copy *copy, uint64_t offset, uint64_t size,
                      struct buffer *scratch, struct error *err)
{
    for (uint64_t end = offset + size; offset < end; offset += scratch->size) {
        size_t wanted = (size_t)MIN(end - offset, COPY_BYTES);

        scratch->size = 0;
        if (!buffer_reserve(scratch, wanted))
            return error_no_memory(err);
        if (!file_read_at(copy->from, offset, scratch->bytes, wanted))
            return error_from_errno(err, "cannot read %s", copy->path);
        scratch->size = wanted;
        if (!write_out(copy, scratch, err))
            return false;
    }
    return true;
}

/*
 * Copies only the intact chunks, because damage would count against every source of the new file.
 * Checkpoints are left out too, as they would list missing chunks. Without a final checkpoint, the
 * copied sources read as incomplete.
 */
static bool copy_intact(struct report_copy *copy, const struct places *places,
                        struct format_version version, struct buffer *scratch, struct error *err)
{
    file_header_encode(scratch, version);

    bool ok = scratch->failed ? error_no_memory(err) : write_out(copy, scratch, err);

    for (size_t i = 0; ok && i < places->all.count; i++) {
        const struct chunk_place *place = &places->all.items[i];

        ok = place->table == TABLE_INDEX ||
             copy_span(copy, place->offset, place->size_bytes, scratch, err);
    }
    return ok;
}

static bool copy_redacted(struct report_copy *copy, struct redacted_copy *redacted,
                          struct format_version version, struct error *err)
{
    struct chunk_writer chunks;
    bool ok = chunk_writer_begin(&chunks, copy->to);

    /* Keep the original's version in the header, since the chunks are not converted. */
    chunks.pending.size = 0;
    file_header_encode(&chunks.pending, version);
    ok = ok && redacted_copy_write(redacted, &chunks, !copy->is_damaged);
    /* The output already holds part of this file, so even a read error must stop the merge. */
    copy->cannot_write = !ok;
    if (!ok)
        error_from_errno(err, "cannot copy %s to %s", copy->path, copy->name);
    progress_advance(copy->progress, redacted->file->size_bytes);
    chunk_writer_free(&chunks);
    return ok;
}

bool report_copy(struct report_copy *copy, struct error *err)
{
    struct chunk_file file = {.fd = copy->from, .size_bytes = file_size_of(copy->from)};
    struct places places = {0};
    struct catalog catalog = {.add = add_place, .context = &places};
    struct redacted_copy redacted = {0};
    struct buffer scratch = {0};
    bool ok = catalog_build(&catalog, &file, NULL, copy->path, err) &&
              (redacted_copy_begin(&redacted, &file, places.all.items, places.all.count) ||
               error_from_errno(err, "cannot read %s", copy->path));

    copy->is_damaged = catalog.damaged_bytes > 0 || catalog.ends_inside_chunk;
    if (catalog.version.major == 0)
        catalog.version = (struct format_version){FORMAT_MAJOR, FORMAT_MINOR};
    copy->counts->is_unusual |= !ok || copy->is_damaged || catalog.version.minor > FORMAT_MINOR;
    if (ok && redacted.has_secrets) {
        copy->counts->is_unusual = true;
        ok = copy_redacted(copy, &redacted, catalog.version, err);
    } else if (ok && copy->is_damaged) {
        ok = copy_intact(copy, &places, catalog.version, &scratch, err);
    } else if (ok) {
        /* A small file is still in the read buffer. */
        bool is_read = file.window_offset == 0 && file.window.size == file.size_bytes;

        ok = is_read ? write_out(copy, &file.window, err)
                     : copy_span(copy, 0, file.size_bytes, &scratch, err);
        merge_counts_add_file(copy->counts, &file, places.all.items, places.all.count);
    }
    redacted_copy_free(&redacted);
    buffer_free(&scratch);
    buffer_free(&file.window);
    free(places.all.items);
    return ok;
}
