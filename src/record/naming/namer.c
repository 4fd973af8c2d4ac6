#include "record/naming/namer.h"

#include "base/demangle.h"
#include "os/clock.h"

#define FINISH_LIMIT_NS (3 * NS_PER_SECOND)
/* Waking the thread costs more than a lookup, so lookups are gathered for this long. */
#define BATCH_NS (50 * NS_PER_MS)

static void add_path(struct buffer *out, const struct line_frame *frame)
{
    if (frame->file && frame->file[0] != '/' && frame->folder && frame->folder[0] == '/')
        buffer_printf(out, "%s/", frame->folder);
    buffer_add_text(out, frame->file ? frame->file : "");
}

static void name_kernel_function(struct namer *namer, struct lookup lookup)
{
    if (!namer->kernel_loaded) {
        namer->kernel_loaded = true;
        namer->losses->kernel_hides_names = !symbol_table_add_kernel(&namer->kernel_symbols);
        symbol_table_sort(&namer->kernel_symbols);
    }

    const struct symbol *symbol = symbol_table_find(&namer->kernel_symbols, lookup.address);

    if (!symbol)
        return;
    namer->texts.size = 0;
    demangle_add(&namer->texts, symbol->name);
    writer_lines(namer->writer, lookup.location,
                 &(struct source_line){.function = buffer_text(&namer->texts)}, 1);
}

static void find_lines(struct namer *namer, struct lookup lookup)
{
    struct module *module = lookup.module;
    struct line_frame frames[MAX_INLINE_DEPTH];
    struct source_line lines[MAX_INLINE_DEPTH];
    struct buffer *texts = &namer->texts;

    if (!module->lines_opened) {
        module->lines_opened = true;
        module->lines = line_table_open(module->debug.elf ? &module->debug : &module->image);
    }

    size_t count = 0;

    if (module->lines && !line_table_find(module->lines, lookup.address, frames, &count))
        namer->losses->given_up++;

    texts->size = 0;
    for (size_t i = 0; i < count; i++) {
        demangle_add(texts, frames[i].function ? frames[i].function : "");
        buffer_add(texts, "", 1);
        add_path(texts, &frames[i]);
        buffer_add(texts, "", 1);
    }
    if (count == 0 || texts->failed)
        return;

    const char *next = texts->bytes;

    for (size_t i = 0; i < count; i++) {
        lines[i] = (struct source_line){next, next + strlen(next) + 1, frames[i].line};
        next = lines[i].file + strlen(lines[i].file) + 1;
    }
    writer_lines(namer->writer, lookup.location, lines, count);
}

static void answer(struct namer *namer, struct lookup lookup)
{
    if (clock_monotonic_ns() >= namer->deadline_ns)
        namer->losses->given_up++;
    else if (lookup.module)
        find_lines(namer, lookup);
    else
        name_kernel_function(namer, lookup);
    if (lookup.module)
        lookup.module->waiting_lookups--;
}

static void await_batch(struct namer *namer)
{
    int64_t due_ns = clock_monotonic_ns() + BATCH_NS;
    struct timespec due = {due_ns / NS_PER_SECOND, due_ns % NS_PER_SECOND};

    if (namer->has_answered && namer->deadline_ns == INT64_MAX)
        pthread_cond_timedwait(&namer->has_work, &namer->mutex, &due);
    namer->is_idle = true;
    while (namer->waiting.lookups.count == 0 && namer->deadline_ns == INT64_MAX)
        pthread_cond_wait(&namer->has_work, &namer->mutex);
    namer->is_idle = false;
    namer->has_answered = true;
}

static void *run(void *argument)
{
    struct namer *namer = argument;
    struct lookup_list taken = {0};

    do {
        taken.lookups.count = 0;
        pthread_mutex_lock(&namer->mutex);
        await_batch(namer);

        struct lookup_list emptied = taken;

        taken = namer->waiting;
        namer->waiting = emptied;
        pthread_mutex_unlock(&namer->mutex);
        for (size_t i = 0; i < taken.lookups.count; i++)
            answer(namer, taken.lookups.items[i]);
    } while (taken.lookups.count > 0);
    free(taken.lookups.items);
    return NULL;
}

void namer_init(struct namer *namer, struct recording *recording)
{
    pthread_condattr_t attributes;

    *namer = (struct namer){recording->writer, &recording->naming_losses, .deadline_ns = INT64_MAX,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&namer->has_work, &attributes);
}

void namer_begin(struct namer *namer)
{
    pthread_mutex_lock(&namer->mutex);
    if (!namer->running)
        namer->running = pthread_create(&namer->thread, NULL, run, namer) == 0;
    pthread_mutex_unlock(&namer->mutex);
}

void namer_ask(struct namer *namer, struct module *module, uint64_t address, uint32_t location)
{
    pthread_mutex_lock(&namer->mutex);
    if (!ARRAY_PUSH(&namer->waiting.lookups, (struct lookup){module, address, location}))
        writer_fail_no_memory(namer->writer);
    else if (module)
        module->waiting_lookups++;
    if (namer->is_idle)
        pthread_cond_signal(&namer->has_work);
    pthread_mutex_unlock(&namer->mutex);
}

void namer_finish(struct namer *namer)
{
    pthread_mutex_lock(&namer->mutex);
    namer->deadline_ns = clock_monotonic_ns() + FINISH_LIMIT_NS;
    pthread_cond_signal(&namer->has_work);
    pthread_mutex_unlock(&namer->mutex);
    if (namer->running)
        pthread_join(namer->thread, NULL);

    namer->losses->run_too_short += (int64_t)namer->waiting.lookups.count;
    symbol_table_free(&namer->kernel_symbols);
    free(namer->waiting.lookups.items);
    buffer_free(&namer->texts);
}
