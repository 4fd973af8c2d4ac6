#include "collect/cpu/line_finder.h"

#include "base/text.h"
#include "os/clock.h"
#include "symbols/demangle.h"

#define FINISH_LIMIT_NS (3 * NS_PER_SECOND)

struct lookup {
    struct module *module;
    uint64_t address;
    uint32_t location;
};

struct lookup_list {
    ARRAY(struct lookup) lookups;
};

struct line_finder {
    struct writer *writer;
    pthread_t thread;
    bool running;
    _Atomic int64_t deadline_ns, given_up;
    struct buffer texts;

    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct lookup_list waiting;
};

static void add_path(struct buffer *out, const struct line_frame *frame)
{
    if (frame->file && frame->file[0] != '/' && frame->folder && frame->folder[0] == '/')
        buffer_printf(out, "%s/", frame->folder);
    buffer_add_text(out, frame->file ? frame->file : "");
}

static void answer(struct line_finder *finder, struct lookup lookup)
{
    struct module *module = lookup.module;
    struct line_frame frames[MAX_INLINE_DEPTH];
    struct source_line lines[MAX_INLINE_DEPTH];
    struct buffer *texts = &finder->texts;

    if (!module->lines_opened) {
        module->lines_opened = true;
        module->lines = line_table_open(module->debug.elf ? &module->debug : &module->image);
    }

    size_t count = module->lines ? line_table_find(module->lines, lookup.address, frames) : 0;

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
    writer_lines(finder->writer, lookup.location, lines, count);
}

static void *run(void *argument)
{
    struct line_finder *finder = argument;
    struct lookup_list taken = {0};

    do {
        taken.lookups.count = 0;
        pthread_mutex_lock(&finder->mutex);
        while (finder->waiting.lookups.count == 0 && finder->deadline_ns == INT64_MAX)
            pthread_cond_wait(&finder->has_work, &finder->mutex);

        struct lookup_list emptied = taken;

        taken = finder->waiting;
        finder->waiting = emptied;
        pthread_mutex_unlock(&finder->mutex);
        for (size_t i = 0; i < taken.lookups.count; i++) {
            if (clock_monotonic_ns() < finder->deadline_ns)
                answer(finder, taken.lookups.items[i]);
            else
                finder->given_up++;
            taken.lookups.items[i].module->waiting_lookups--;
        }
    } while (taken.lookups.count > 0);
    free(taken.lookups.items);
    return NULL;
}

struct line_finder *line_finder_create(struct writer *writer)
{
    struct line_finder *finder = calloc(1, sizeof *finder);

    if (!finder)
        return NULL;
    finder->writer = writer;
    finder->deadline_ns = INT64_MAX;
    pthread_mutex_init(&finder->mutex, NULL);
    pthread_cond_init(&finder->has_work, NULL);
    return finder;
}

void line_finder_ask(struct line_finder *finder, struct module *module, uint64_t address,
                     uint32_t location)
{
    if (!finder->running)
        finder->running = pthread_create(&finder->thread, NULL, run, finder) == 0;
    pthread_mutex_lock(&finder->mutex);
    if (finder->running &&
        ARRAY_PUSH(&finder->waiting.lookups, (struct lookup){module, address, location}))
        module->waiting_lookups++;
    else
        finder->given_up++;
    pthread_mutex_unlock(&finder->mutex);
    pthread_cond_signal(&finder->has_work);
}

int64_t line_finder_free(struct line_finder *finder)
{
    if (!finder)
        return 0;
    pthread_mutex_lock(&finder->mutex);
    finder->deadline_ns = clock_monotonic_ns() + FINISH_LIMIT_NS;
    pthread_cond_signal(&finder->has_work);
    pthread_mutex_unlock(&finder->mutex);
    if (finder->running)
        pthread_join(finder->thread, NULL);

    int64_t given_up = finder->given_up;

    free(finder->waiting.lookups.items);
    buffer_free(&finder->texts);
    pthread_cond_destroy(&finder->has_work);
    pthread_mutex_destroy(&finder->mutex);
    free(finder);
    return given_up;
}
