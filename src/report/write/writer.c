#include "report/write/writer.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/name_cache.h"
#include "base/secrets/redaction.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/output.h"
#include "report/write/arg_cache.h"
#include "report/write/arg_secrets.h"
#include "report/write/block_encoder.h"

/* An idle store is flushed this often, to retry a full disk and check that its file exists. */
#define LIVE_FLUSH_NS (250 * NS_PER_MS)
/* Where sets of arguments expire (--keep-last), the cache of their ids is emptied this often. */
#define ARG_SET_REUSE_NS (4 * NS_PER_SECOND)
/* A set expires this long after it leaves the cache, so its last event has time to be written. */
#define ARG_SET_GRACE_NS (2 * NS_PER_SECOND)

enum {
    MAX_QUEUED_BYTES = 12 << 20,
    /* Above this backlog we compress less, as a larger file is better than a target that waits. */
    HURRY_BYTES = 2 << 20,
    SMALLEST_BLOCK_BYTES = 32 << 10,
    MAX_SPARE_BLOCKS = 16,
    MAX_CACHED_STACKS = 390000, /* the most that fit in a 12 MB map */
};

struct writer {
    /* Only `thread` uses these two. */
    struct store *store;
    struct block_encoder *encoder;
    pthread_t thread;
    bool thread_started, is_live;
    _Atomic int64_t last_key;
    _Atomic int failure;
    _Atomic uint64_t written_bytes;
    atomic_bool is_full, awaits_space;

    /* `mutex` guards all that follows. */
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_progress;
    struct block *queue, **queue_end;
    size_t queued_bytes;
    bool seal_wanted, busy, closing, never_hurries;
    /* Blocks are reused, as touching fresh pages would cost more than filling them. */
    struct block *spare[TABLE_COUNT];
    int spare_count[TABLE_COUNT];
    /* Definitions and entities that are not yet queued. */
    struct block *shared[TABLE_COUNT];
    struct name_cache strings;
    struct arg_cache *arg_sets; /* NULL until the first set */
    struct arg_redactor redactor;
    int64_t arg_sets_reused_until_ns; /* VALUE_NULL where sets never expire */
    uint32_t last_arg_set;
    struct map stacks;
    uint32_t last_string, last_module, last_location, last_stack;
};

static void fail(struct writer *writer, int cause)
{
    int none = 0;

    atomic_compare_exchange_strong(&writer->failure, &none, cause);
}

static size_t queue_cost(const struct block *block)
{
    return SMALLEST_BLOCK_BYTES + block->text.size +
           block->rows * (size_t)block->column_count * sizeof(int64_t);
}

static struct block *take_block(struct writer *writer, enum table table, bool keyed)
{
    struct block *block = writer->spare[table];

    if (block) {
        writer->spare[table] = block->next;
        writer->spare_count[table]--;
    } else if (!(block = block_create(table))) {
        fail(writer, ENOMEM);
        return NULL;
    }
    block->next = NULL;
    block->keyed = keyed;
    block->rows = block->text.size = 0;
    return block;
}

static void return_block(struct writer *writer, struct block *block)
{
    if (writer->spare_count[block->table] == MAX_SPARE_BLOCKS) {
        block_free(block);
        return;
    }
    block->next = writer->spare[block->table];
    writer->spare[block->table] = block;
    writer->spare_count[block->table]++;
}

static void enqueue(struct writer *writer, struct block **block)
{
    if (!*block)
        return;
    writer->queued_bytes += queue_cost(*block);
    *writer->queue_end = *block;
    writer->queue_end = &(*block)->next;
    *block = NULL;
    pthread_cond_signal(&writer->has_work);
}

/* Queues in table order, which puts definitions before the entities that use them. */
static void enqueue_shared(struct writer *writer)
{
    for (size_t table = 0; table < COUNT_OF(writer->shared); table++)
        enqueue(writer, &writer->shared[table]);
}

static void lock(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
}

static void unlock(struct writer *writer)
{
    while (writer->queued_bytes > MAX_QUEUED_BYTES)
        pthread_cond_wait(&writer->has_progress, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

/* Encodes `block`, or if that is NULL, flushes the store. Called without the lock. */
static void write_step(struct writer *writer, struct block *block, bool seal, bool hurried)
{
    struct block_encoder *encoder = writer->encoder;

    if (writer->failure)
        return;
    if (block ? !block_encoder_add(encoder, block, hurried)
              : (seal && !block_encoder_seal(encoder)) || !store_flush(writer->store))
        fail(writer, errno);
    writer->written_bytes = store_written_bytes(writer->store);
    writer->is_full = store_is_full(writer->store);
    writer->awaits_space = store_awaits_space(writer->store);
}

/* Waits for `has_work`. Returns false if a live writer times out, and so should flush. */
static bool wait_for_work(struct writer *writer)
{
    if (!writer->is_live)
        return pthread_cond_wait(&writer->has_work, &writer->mutex) == 0;

    int64_t due_ns = clock_realtime_ns() + LIVE_FLUSH_NS;
    struct timespec due = {(time_t)(due_ns / NS_PER_SECOND), (long)(due_ns % NS_PER_SECOND)};

    return pthread_cond_timedwait(&writer->has_work, &writer->mutex, &due) == 0;
}

static void *write_queue(void *argument)
{
    struct writer *writer = argument;

    pthread_mutex_lock(&writer->mutex);
    while (writer->queue || writer->seal_wanted || writer->busy || !writer->closing) {
        struct block *block = writer->queue;
        bool seal = !block && writer->seal_wanted;

        if (!block && !seal && !writer->busy) {
            writer->busy = !wait_for_work(writer);
            continue;
        }
        if (block && !(writer->queue = block->next))
            writer->queue_end = &writer->queue;
        writer->seal_wanted &= !seal;
        writer->busy = true;

        bool hurried = writer->queued_bytes > HURRY_BYTES && !writer->never_hurries;

        pthread_mutex_unlock(&writer->mutex);
        write_step(writer, block, seal, hurried);
        pthread_mutex_lock(&writer->mutex);
        if (block) {
            writer->queued_bytes -= queue_cost(block);
            return_block(writer, block);
        }
        /* Stay busy after writing a block, so that the next step flushes the store. */
        writer->busy = block != NULL;
        pthread_cond_broadcast(&writer->has_progress);
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

static struct writer *create(int fd, const char *path, struct store_limits limits, bool is_live,
                             struct error *err)
{
    struct writer *writer = calloc(1, sizeof *writer);

    if (!writer) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_cond_init(&writer->has_work, NULL);
    pthread_cond_init(&writer->has_progress, NULL);
    writer->queue_end = &writer->queue;
    writer->is_live = is_live;
    /* Let sets of arguments expire for --keep-last. The receiver of a stream may use that too. */
    writer->arg_sets_reused_until_ns =
        is_live && (limits.keep_ns || !file_identity_of(fd).exists || output_is_stream(path))
            ? 0
            : VALUE_NULL;
    writer->store = (is_live ? store_create_live : store_create)(fd, path, limits);
    writer->encoder = writer->store ? block_encoder_create(writer->store, file_random_id()) : NULL;
    if (writer->encoder) {
        /* Refuse a disk that is full from the start, instead of waiting for space. */
        errno = store_awaits_space(writer->store)
                    ? ENOSPC
                    : pthread_create(&writer->thread, NULL, write_queue, writer);
        writer->thread_started = errno == 0;
    }
    if (!writer->thread_started) {
        error_from_errno(err, "cannot write %s", path);
        writer_free(writer);
        return NULL;
    }
    return writer;
}

struct writer *writer_create(int fd, const char *name, struct error *err)
{
    return create(fd, name, (struct store_limits){0}, false, err);
}

struct writer *writer_create_live(int fd, const char *path, struct store_limits limits,
                                  struct error *err)
{
    return create(fd, path, limits, true, err);
}

void writer_never_hurry(struct writer *writer)
{
    lock(writer);
    writer->never_hurries = true;
    unlock(writer);
}

void writer_flush(struct writer *writer)
{
    lock(writer);
    enqueue_shared(writer);
    unlock(writer);
}

void writer_sync(struct writer *writer)
{
    lock(writer);
    while (writer->queue || writer->seal_wanted || writer->busy)
        pthread_cond_wait(&writer->has_progress, &writer->mutex);
    unlock(writer);
}

void writer_seal(struct writer *writer)
{
    lock(writer);
    enqueue_shared(writer);
    writer->seal_wanted = true;
    pthread_cond_signal(&writer->has_work);
    unlock(writer);
    writer_sync(writer);
}

void writer_fail_no_memory(struct writer *writer)
{
    fail(writer, ENOMEM);
}

int writer_failure(struct writer *writer)
{
    return writer->failure;
}

bool writer_is_full(struct writer *writer)
{
    return writer->is_full;
}

bool writer_awaits_space(struct writer *writer)
{
    return writer->awaits_space;
}

uint64_t writer_written_bytes(struct writer *writer)
{
    return writer->written_bytes;
}

static void stop_thread(struct writer *writer)
{
    if (!writer->thread_started)
        return;
    lock(writer);
    enqueue_shared(writer);
    writer->closing = true;
    pthread_cond_signal(&writer->has_work);
    unlock(writer);
    pthread_join(writer->thread, NULL);
    writer->thread_started = false;
}

void writer_finish(struct writer *writer, struct store_outcome *outcome)
{
    stop_thread(writer);
    if (!store_finish(writer->store, outcome))
        fail(writer, errno);
    writer->written_bytes = store_written_bytes(writer->store);
    writer->awaits_space = false;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    stop_thread(writer);
    for (struct block *block; (block = writer->queue); block_free(block))
        writer->queue = block->next;
    for (int table = 0; table < TABLE_COUNT; table++) {
        block_free(writer->shared[table]);
        while (writer->spare[table])
            block_free(take_block(writer, (enum table)table, false));
    }
    block_encoder_free(writer->encoder);
    store_free(writer->store);
    name_cache_free(&writer->strings);
    free(writer->arg_sets);
    arg_redactor_free(&writer->redactor);
    map_free(&writer->stacks);
    pthread_cond_destroy(&writer->has_work);
    pthread_cond_destroy(&writer->has_progress);
    pthread_mutex_destroy(&writer->mutex);
    free(writer);
}

/* Adds a definition or an entity to `writer->shared`. Returns its block, or NULL on failure. */
static struct block *add_shared(struct writer *writer, enum table table, int64_t key,
                                const int64_t *row, int column_count)
{
    struct block **block = &writer->shared[table];

    if (*block && block_is_full(*block))
        enqueue_shared(writer);
    if (!*block)
        *block = take_block(writer, table, key != 0);
    if (*block)
        block_add(*block, key, row, column_count);
    return *block;
}

static uint32_t next_id(struct writer *writer, uint32_t *last)
{
    if (*last == UINT32_MAX)
        fail(writer, EOVERFLOW);
    return ++*last;
}

/* Adds a row to TABLE_STRINGS or TABLE_ARGS, and returns its id. */
static uint32_t add_text_row(struct writer *writer, enum table table, struct slice text,
                             int64_t expires_ns)
{
    int64_t row[] = {
        [STRING_ID] =
            next_id(writer, table == TABLE_ARGS ? &writer->last_arg_set : &writer->last_string),
        [STRING_TEXT] = (int64_t)text.size,
        [STRING_EXPIRES] = expires_ns,
    };
    struct block *block = add_shared(writer, table, 0, row, COUNT_OF(row));

    if (block)
        buffer_add(&block->text, text.bytes, text.size);
    return (uint32_t)row[STRING_ID];
}

static uint32_t define_string(struct writer *writer, const char *bytes, size_t size)
{
    if (size == 0)
        return 0;
    size = MIN(size, MAX_STRING_BYTES);

    uint32_t *id = name_cache_find(&writer->strings, bytes, size);

    if (!id)
        fail(writer, ENOMEM);
    else if (!*id)
        *id = add_text_row(writer, TABLE_STRINGS, (struct slice){bytes, size}, VALUE_NULL);
    return id ? *id : 0;
}

uint32_t writer_passing_bytes(struct writer *writer, const char *bytes, size_t size,
                              int64_t expires_ns)
{
    struct slice text = {bytes, MIN(size, MAX_STRING_BYTES)};

    lock(writer);
    uint32_t id = size > 0 ? add_text_row(writer, TABLE_STRINGS, text, expires_ns) : 0;
    unlock(writer);
    return id;
}

static uint32_t define_text(struct writer *writer, const char *text)
{
    return text ? define_string(writer, text, strlen(text)) : 0;
}

uint32_t writer_bytes(struct writer *writer, const char *bytes, size_t size)
{
    lock(writer);
    uint32_t id = define_string(writer, bytes, size);
    unlock(writer);
    return id;
}

uint32_t writer_string(struct writer *writer, const char *text)
{
    return text ? writer_bytes(writer, text, strlen(text)) : 0;
}

uint32_t writer_command(struct writer *writer, const char *text)
{
    struct slice line = slice_of(text);
    struct buffer redacted = {0};

    if (!redaction_may_change(line))
        return writer_bytes(writer, line.bytes, line.size);
    redaction_add_line(&redacted, line);
    if (redacted.failed)
        writer_fail_no_memory(writer);

    uint32_t id = redacted.failed ? 0 : writer_bytes(writer, redacted.bytes, redacted.size);

    buffer_free(&redacted);
    return id;
}

/* Returns the expiry time for a set stored now. Empties the cache once its ids are too old. */
static int64_t arg_set_expiry_ns(struct writer *writer)
{
    if (writer->arg_sets_reused_until_ns == VALUE_NULL)
        return VALUE_NULL;

    int64_t now_ns = clock_monotonic_ns();

    if (now_ns >= writer->arg_sets_reused_until_ns) {
        arg_cache_clear(writer->arg_sets);
        writer->arg_sets_reused_until_ns = now_ns + ARG_SET_REUSE_NS;
    }
    return writer->arg_sets_reused_until_ns + ARG_SET_GRACE_NS;
}

uint32_t writer_arg_set(struct writer *writer, struct arg_list *args)
{
    struct slice set = arg_list_finish(args);
    uint64_t text_hash = args->text_hash, number_hash = args->number_hash;

    arg_list_clear(args);
    if (args->bytes.failed)
        fail(writer, ENOMEM);
    if (args->bytes.failed || set.size == 0)
        return 0;
    lock(writer);
    if (!writer->arg_sets)
        writer->arg_sets = calloc(1, sizeof *writer->arg_sets);

    int64_t expires_ns = writer->arg_sets ? arg_set_expiry_ns(writer) : VALUE_NULL;
    uint32_t *cached =
        writer->arg_sets ? arg_cache_find(writer->arg_sets, text_hash, number_hash) : NULL;

    if (!cached || (!*cached && !arg_redactor_apply(&writer->redactor, &set, text_hash)))
        fail(writer, ENOMEM);
    else if (!*cached)
        *cached = add_text_row(writer, TABLE_ARGS, set, expires_ns);

    uint32_t id = cached ? *cached : 0;

    unlock(writer);
    return id;
}

uint32_t writer_module(struct writer *writer, const char *name, const char *path,
                       const char *build_id)
{
    lock(writer);

    int64_t row[] = {
        [MODULE_ID] = next_id(writer, &writer->last_module),
        [MODULE_NAME] = define_text(writer, name),
        [MODULE_PATH] = define_text(writer, path),
        [MODULE_BUILD_ID] = define_text(writer, build_id),
    };

    add_shared(writer, TABLE_MODULES, 0, row, COUNT_OF(row));
    unlock(writer);
    return (uint32_t)row[MODULE_ID];
}

uint32_t writer_named_location(struct writer *writer, uint32_t module, int64_t address,
                               uint32_t function)
{
    lock(writer);

    int64_t row[] = {
        [LOCATION_ID] = next_id(writer, &writer->last_location),
        [LOCATION_MODULE] = module,
        [LOCATION_ADDRESS] = address,
        [LOCATION_FUNCTION] = function,
    };

    add_shared(writer, TABLE_LOCATIONS, 0, row, COUNT_OF(row));
    unlock(writer);
    return (uint32_t)row[LOCATION_ID];
}

uint32_t writer_location(struct writer *writer, uint32_t module, int64_t address,
                         const char *function)
{
    return writer_named_location(writer, module, address, writer_string(writer, function));
}

static void add_line(struct writer *writer, uint32_t location, size_t depth, uint32_t function,
                     uint32_t file, int64_t line)
{
    int64_t row[] = {
        [LINE_LOCATION] = location, [LINE_DEPTH] = (int64_t)depth, [LINE_FUNCTION] = function,
        [LINE_FILE] = file,         [LINE_NUMBER] = line,
    };

    add_shared(writer, TABLE_LINES, 0, row, COUNT_OF(row));
}

void writer_line(struct writer *writer, uint32_t location, size_t depth, uint32_t function,
                 uint32_t file, int64_t line)
{
    lock(writer);
    add_line(writer, location, depth, function, file, line);
    unlock(writer);
}

void writer_lines(struct writer *writer, uint32_t location, const struct source_line *lines,
                  size_t count)
{
    lock(writer);
    for (size_t depth = 0; depth < count; depth++)
        add_line(writer, location, depth, define_text(writer, lines[depth].function),
                 define_text(writer, lines[depth].file), lines[depth].line);
    unlock(writer);
}

static uint32_t define_call(struct writer *writer, uint32_t parent, uint32_t location)
{
    uint32_t stack = (uint32_t)map_get(&writer->stacks, parent, location);

    if (stack)
        return stack;
    stack = next_id(writer, &writer->last_stack);

    int64_t row[] = {
        [STACK_ID] = stack,
        [STACK_PARENT_DISTANCE] = parent ? stack - parent : 0,
        [STACK_LOCATION] = location,
    };

    add_shared(writer, TABLE_STACKS, 0, row, COUNT_OF(row));
    /* A failure is harmless: the stack is just stored again next time. */
    map_put(&writer->stacks, parent, location, stack);
    return stack;
}

static uint32_t extend_stack(struct writer *writer, uint32_t stack,
                             const uint32_t *locations_innermost_first, size_t depth)
{
    lock(writer);
    if (writer->stacks.count + depth > MAX_CACHED_STACKS)
        map_free(&writer->stacks);
    while (depth > 0)
        stack = define_call(writer, stack, locations_innermost_first[--depth]);
    unlock(writer);
    return stack;
}

uint32_t writer_stack(struct writer *writer, const uint32_t *locations_innermost_first,
                      size_t depth)
{
    return extend_stack(writer, 0, locations_innermost_first, depth);
}

uint32_t writer_call(struct writer *writer, uint32_t stack, uint32_t location)
{
    return extend_stack(writer, stack, &location, 1);
}

int64_t writer_new_key(struct writer *writer)
{
    return ++writer->last_key;
}

void writer_entity_row(struct writer *writer, enum table table, int64_t key, const int64_t *row,
                       int column_count)
{
    assert(schema_of(table)->role == ROLE_ENTITY && key > 0);
    lock(writer);
    add_shared(writer, table, key, row, MIN(column_count, schema_of(table)->column_count));
    unlock(writer);
}

bool event_stream_renew(struct event_stream *stream, struct block **block)
{
    struct writer *writer = stream->writer;

    lock(writer);
    if (*block) {
        enqueue_shared(writer);
        enqueue(writer, block);
    }
    *block = take_block(writer, stream->table, block == &stream->keyed);
    unlock(writer);
    return *block != NULL;
}

void event_stream_flush(struct event_stream *stream)
{
    if (!stream->plain && !stream->keyed)
        return;
    lock(stream->writer);
    enqueue_shared(stream->writer);
    enqueue(stream->writer, &stream->plain);
    enqueue(stream->writer, &stream->keyed);
    unlock(stream->writer);
}
