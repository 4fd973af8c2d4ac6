/* The stand-in CUPTI's buffers. STANDIN_ROOM is how many records it keeps before it drops the rest.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "library.h"

struct pending_record {
    struct pending_record *next;
    union activity *record;
    int64_t start_ns, end_ns;
    bool is_untimed;
};

struct buffer {
    struct buffer *next;
    uint8_t *bytes;
    size_t size, used;
    struct pending_record *records;
    bool is_full, is_returned;
};

_Atomic bool standin_has_thread_buffers;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, delivery = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUpti_BuffersCallbackRequestFunc) request_buffer;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) complete_buffer;
static size_t sizes[MAX_KINDS], dropped, room = SIZE_MAX;
static struct buffer *buffers, *shared_buffer;
static _Thread_local struct buffer *own_buffer;
static _Thread_local bool is_in_buffer_callback;
static __typeof__(cuptiActivityGetNextRecord) *real_next_record;

static size_t real_size_of(CUpti_ActivityKind kind)
{
    static union activity probe[4];
    CUpti_Activity *record = NULL;

    /*
     * Put a valid kind at every offset, so that CUPTI finds a second record wherever the first
     * ends.
     */
    for (size_t offset = 0; offset < sizeof probe; offset += 8)
        memcpy((char *)probe + offset, &kind, sizeof kind);
    real_next_record((uint8_t *)probe, sizeof probe, &record);
    FORBID(real_next_record((uint8_t *)probe, sizeof probe, &record) != CUPTI_SUCCESS);
    return (size_t)((char *)record - (char *)probe);
}

__attribute__((constructor)) static void read_room(void)
{
    const char *limit = getenv("STANDIN_ROOM");

    room = limit ? strtoul(limit, NULL, 10) : room;
}

void standin_learn_size(CUpti_ActivityKind kind)
{
    if (standin_real_cupti && !real_next_record)
        *(void **)&real_next_record = dlsym(standin_real_cupti, "cuptiActivityGetNextRecord");
    sizes[kind] = real_next_record ? real_size_of(kind)
                  : kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER
                      ? sizeof(CUpti_ActivityAPI)
                      : sizeof(union activity);
}

/* Asks the client for a buffer. Returns NULL if the client refuses. */
static struct buffer *new_buffer(void)
{
    struct buffer lent = {buffers};
    size_t max_count = 0;

    is_in_buffer_callback = true;
    request_buffer(&lent.bytes, &lent.size, &max_count);
    is_in_buffer_callback = false;
    FORBID(!lent.bytes && standin_version < 27);
    if (!lent.bytes)
        return NULL;
    FORBID(lent.size < 4096 || (uintptr_t)lent.bytes % 8 != 0);
    /* The real CUPTI accepts a record limit, and then faults the GPU in a graph's launch. */
    FORBID(max_count != 0);
    return buffers = memcpy(malloc(sizeof lent), &lent, sizeof lent);
}

struct pending_record *standin_append(const union activity *record, int64_t start_ns,
                                      int64_t end_ns, bool is_untimed)
{
    struct buffer **current = standin_has_thread_buffers ? &own_buffer : &shared_buffer;
    struct pending_record *added = NULL;
    size_t size = sizes[record->any.kind];

    pthread_mutex_lock(&mutex);
    if (*current && (*current)->used + size > (*current)->size)
        (*current)->is_full = true;
    /*
     * Abort if a graph's launch fills a small buffer, since the real CUPTI is not known to survive
     * that. 13.0.0 is exempt, because it can't be asked to return the buffer first.
     */
    FORBID(*current && (*current)->is_full && !(*current)->is_returned &&
           (*current)->size < 1 << 20 &&
           record->any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
           record->kernel.graphNodeId && standin_version != 130000);
    if (*current && ((*current)->is_full || (*current)->is_returned))
        *current = NULL;
    if (!*current && room > 0 && request_buffer)
        *current = new_buffer();
    if (*current && room > 0) {
        struct buffer *buffer = *current;

        room--;
        added = malloc(sizeof *added);
        *added = (struct pending_record){buffer->records,
                                         memcpy(buffer->bytes + buffer->used, record, size),
                                         start_ns, end_ns, is_untimed};
        buffer->records = added;
        buffer->used += size;
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&mutex);
    return added;
}

void standin_finish(struct pending_record *record)
{
    pthread_mutex_lock(&mutex);
    record->end_ns = standin_now_ns();
    pthread_mutex_unlock(&mutex);
}

#define STAMP(record) ((record).start = start, (record).end = end)

/* Unfinished work has no start or end time. An unfinished call has only a start time. */
static void stamp(const struct pending_record *pending, int64_t now_ns)
{
    union activity *record = pending->record;
    CUpti_ActivityKind kind = record->any.kind;
    bool is_call = kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
    bool is_finished = pending->end_ns <= now_ns && !pending->is_untimed;
    uint64_t start = is_finished || is_call ? standin_convert(pending->start_ns) : 0;
    uint64_t end = is_finished ? standin_convert(pending->end_ns) : 0;

    if (is_call)
        STAMP(record->call);
    else if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        STAMP(record->kernel);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
             kind == CUPTI_ACTIVITY_KIND_MEMSET)
        STAMP(record->copy);
    else if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
        STAMP(record->sync);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMORY2)
        record->memory.timestamp = start;
}

/*
 * Takes the oldest buffer that may be returned. Its struct is kept, as threads still point to it.
 */
static struct buffer *take_buffer(bool only_full, bool is_forced, int64_t now_ns)
{
    struct buffer **chosen = NULL;

    pthread_mutex_lock(&mutex);
    for (struct buffer **link = &buffers; *link; link = &(*link)->next) {
        const struct pending_record *record = (*link)->records;

        if (only_full && !(*link)->is_full)
            continue;
        while (record && record->end_ns <= now_ns)
            record = record->next;
        chosen = !record || is_forced ? link : chosen;
    }

    struct buffer *buffer = chosen ? *chosen : NULL;

    if (buffer) {
        *chosen = buffer->next;
        buffer->is_returned = true;
        standin_read_clock();
        for (struct pending_record *record = buffer->records, *next; record; record = next) {
            next = record->next;
            stamp(record, now_ns);
            if (record->end_ns != INT64_MAX)
                free(record);
        }
    }
    pthread_mutex_unlock(&mutex);
    return buffer;
}

static void deliver(bool only_full, bool is_forced)
{
    int64_t now_ns = standin_now_ns();

    pthread_mutex_lock(&delivery);
    for (struct buffer *buffer; (buffer = take_buffer(only_full, is_forced, now_ns));) {
        is_in_buffer_callback = true;
        complete_buffer(NULL, 0, buffer->bytes, buffer->size, buffer->used);
        is_in_buffer_callback = false;
    }
    pthread_mutex_unlock(&delivery);
}

static void *deliver_full_buffers(void *unused)
{
    for (;;) {
        standin_sleep_until(standin_now_ns() + 2 * MS);
        deliver(true, false);
    }
    return unused;
}

void standin_forget_buffer_callbacks(void)
{
    deliver(false, true);
    request_buffer = (CUpti_BuffersCallbackRequestFunc)NULL;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    pthread_t worker;

    ENTER();
    pthread_mutex_lock(&delivery);
    if (!complete_buffer)
        pthread_create(&worker, NULL, deliver_full_buffers, NULL);
    complete_buffer = complete;
    request_buffer = request;
    pthread_mutex_unlock(&delivery);
    return CUPTI_SUCCESS;
}

/* The real 13.0.0 crashes only sometimes. The stand-in crashes in any flush that is not forced. */
CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    CUptiResult fatal = (CUptiResult)standin_enter(flag ? "forced" : "fatal");

    ENTER();
    if (!request_buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    FORBID(is_in_buffer_callback || (standin_version == 130000 && !flag));
    FORBID(standin_has_thread_buffers && !HAS_RANGE_PROFILER && !flag &&
           standin_kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]);
    if (fatal && !flag)
        standin_notify((CUpti_CallbackDomain)STATE_DOMAIN, 1, &fatal);
    deliver(false, flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

/* Full buffers are delivered at once anyway. */
CUptiResult cuptiActivityFlushPeriod(uint32_t milliseconds)
{
    ENTER();
    (void)milliseconds;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    if (real_next_record)
        return real_next_record(buffer, size, record);

    uint8_t *next = *record ? (uint8_t *)*record + sizes[(*record)->kind] : buffer;

    if (next >= buffer + size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return (*record)->kind == CUPTI_ACTIVITY_KIND_MEMSET
               ? (CUptiResult)standin_enter("memset_record")
               : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&mutex);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}
