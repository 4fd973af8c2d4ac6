#include "import/core/frames.h"

#include "base/demangle.h"
#include "report/read/stacks.h"

struct frame_builder {
    ARRAY(struct imported_frame) frames;
    ARRAY(uint32_t) locations;
    struct name_cache functions, modules, known_locations;
    struct buffer symbol, readable;
};

struct frame_builder *frame_builder_create(void)
{
    return calloc(1, sizeof(struct frame_builder));
}

void frame_builder_free(struct frame_builder *builder)
{
    if (!builder)
        return;
    free(builder->frames.items);
    free(builder->locations.items);
    name_cache_free(&builder->functions);
    name_cache_free(&builder->modules);
    name_cache_free(&builder->known_locations);
    buffer_free(&builder->symbol);
    buffer_free(&builder->readable);
    free(builder);
}

/* Returns the key's slot in the cache, which holds 0 for a new key. Returns NULL on a failure. */
static uint32_t *cache_slot(struct importer *importer, struct name_cache *cache, const void *key,
                            size_t size)
{
    if (!import_count_work(importer, size))
        return NULL;
    /* The cache is large: a C++ program can have tens of MB of symbols, and demangling is slow. */
    cache->max_bytes = 32 << 20;

    uint32_t *slot = name_cache_find(cache, key, size);

    import_allocated(importer, slot);
    return slot;
}

uint32_t import_module(struct importer *importer, struct slice path)
{
    struct frame_builder *builder = importer->stacks;
    uint32_t *module =
        path.size ? cache_slot(importer, &builder->modules, path.bytes, path.size) : NULL;

    if (module && !*module) {
        size_t start = MAX(slice_find_last(path, '/') + 1, slice_find_last(path, '\\') + 1);
        bool is_kernel = slice_starts_with(path, "[kernel");

        builder->symbol.size = 0;
        buffer_add(&builder->symbol, path.bytes, path.size);

        const char *text = buffer_text(&builder->symbol);

        if (import_allocated(importer, !builder->symbol.failed))
            *module = writer_module(importer->writer,
                                    is_kernel ? "[kernel]" : text + (start < path.size ? start : 0),
                                    text, NULL);
    }
    return module ? *module : 0;
}

void import_define_module(struct importer *importer, struct slice name, const char *path,
                          const char *build_id)
{
    uint32_t *module = cache_slot(importer, &importer->stacks->modules, name.bytes, name.size);

    if (module)
        *module = writer_module(importer->writer, name.bytes, path, build_id);
}

static uint32_t name_function(struct importer *importer, struct slice symbol)
{
    struct frame_builder *builder = importer->stacks;

    if (!slice_starts_with(symbol, "_Z") && !slice_starts_with(symbol, "_R"))
        return import_name(importer, symbol.size ? symbol : slice_of("[unknown]"));

    uint32_t *name = cache_slot(importer, &builder->functions, symbol.bytes, symbol.size);

    if (name && !*name) {
        builder->symbol.size = builder->readable.size = 0;
        buffer_add(&builder->symbol, symbol.bytes, symbol.size);
        demangle_add(&builder->readable, buffer_text(&builder->symbol));
        *name = import_word(importer, buffer_text(&builder->readable));
    }
    return name && *name ? *name : import_name(importer, symbol);
}

struct imported_frame import_frame_named(struct importer *importer, struct slice function,
                                         struct slice path)
{
    return (struct imported_frame){.function = name_function(importer, function),
                                   .module = import_module(importer, path)};
}

void import_add_frame(struct importer *importer, struct imported_frame frame)
{
    struct frame_builder *builder = importer->stacks;

    if (builder->frames.count < MAX_STACK_DEPTH)
        import_allocated(importer, ARRAY_PUSH(&builder->frames, frame));
    else if (import_count_work(importer, sizeof frame))
        import_skip(importer, "outer frames of stacks deeper than 65,536", 1);
}

/* One location is a function and the calls inlined in it, innermost first. */
static uint32_t find_location(struct importer *importer, const struct imported_frame *frames,
                              size_t count)
{
    const struct imported_frame *outermost = &frames[count - 1];
    uint32_t *location =
        cache_slot(importer, &importer->stacks->known_locations, frames, count * sizeof *frames);

    if (location && !*location) {
        *location = writer_named_location(importer->writer, outermost->module, VALUE_NULL,
                                          outermost->function);
        for (size_t depth = 0; depth < count && (count > 1 || frames->file || frames->line);
             depth++) {
            const struct imported_frame *frame = outermost - depth;

            writer_line(importer->writer, *location, depth, frame->function, frame->file,
                        frame->line);
        }
    }
    return location ? *location : 0;
}

uint32_t import_take_stack(struct importer *importer)
{
    struct frame_builder *builder = importer->stacks;
    const struct imported_frame *frames = builder->frames.items;

    builder->locations.count = 0;
    for (size_t first = 0, last = 0; last < builder->frames.count; last++) {
        if (!frames[last].inlined || last + 1 == builder->frames.count) {
            uint32_t location = find_location(importer, frames + first, last + 1 - first);

            import_allocated(importer, ARRAY_PUSH(&builder->locations, location));
            first = last + 1;
        }
    }
    builder->frames.count = 0;
    return writer_stack(importer->writer, builder->locations.items, builder->locations.count);
}

uint32_t import_take_call(struct importer *importer, uint32_t stack)
{
    struct frame_builder *builder = importer->stacks;
    size_t count = builder->frames.count;

    builder->frames.count = 0;
    return count ? writer_call(importer->writer, stack,
                               find_location(importer, builder->frames.items, count))
                 : stack;
}

int64_t *import_sample_row(struct importer *importer, uint32_t thread, int64_t time_ns,
                           uint32_t kind, uint32_t stack)
{
    int64_t *row = import_row(importer, TABLE_SAMPLES);

    row[SAMPLE_THREAD] = thread;
    row[SAMPLE_TIME] = time_ns;
    row[SAMPLE_KIND] = kind;
    row[SAMPLE_STACK] = stack;
    return row;
}
