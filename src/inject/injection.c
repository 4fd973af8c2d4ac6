/*
 * The program's own entries are left unchanged, so that our library can later restore the
 * environment by removing ours. We add a second LD_PRELOAD after them, as ld.so uses the last one.
 * With PLAN_PASSED_ON we merge the two instead: such a program copies the environment to its
 * children itself, and might keep only the first LD_PRELOAD.
 */
#include "inject/injection.h"

#include <alloca.h>
#include <string.h>

#include "arch/processor.h"
#include "inject/program.h"
#include "wire/area.h"

enum { MAY_LOAD_ANYTHING = PROGRAM_HAS_UNKNOWN_LIBRARIES | PROGRAM_EXECS_UNSEEN };

static const char *const base_file_names[] = {
    [BASE_LOADER] = LOADER_FILE_NAME,
    [BASE_SAMPLER] = SAMPLER_FILE_NAME,
    [BASE_WAITS] = WAITS_FILE_NAME,
    [BASE_TRACER] = TRACER_FILE_NAME,
};

/* While `entries` is NULL, the builder only counts the space needed. */
struct builder {
    char **entries;
    char *text;
    size_t entry_count, text_bytes;
};

static bool must_stay_out(char *const *environment)
{
    /* With these set, ld.so would print our library's name, or Valgrind report errors in it. */
    static const char *const names[] = {"LD_TRACE_LOADED_OBJECTS", "LD_DEBUG", "VALGRIND_LAUNCHER",
                                        PLAN_VARIABLE, NULL};

    return environment_has_any(environment, names);
}

static bool has_use_for(const struct injection *injection, int id)
{
    const struct preload_rule *rule = injection->plan.rules[id];

    if (!rule || !(injection->plan.flags & PLAN_COLLECTOR(id)))
        return false;
    return (!rule->library && !rule->symbol) ||
           (injection->traits & (PLAN_COLLECTOR(id) | MAY_LOAD_ANYTHING)) ||
           ((injection->traits & PROGRAM_OPENS_LIBRARIES) && rule->may_load_later &&
            rule->may_load_later(injection->environment));
}

static void need_base(struct injection *injection, enum base_library base)
{
    injection->base = base > injection->base ? base : injection->base;
}

static void choose_libraries(struct injection *injection)
{
    if (injection->traits & (PROGRAM_STARTS_PROGRAMS | PROGRAM_OPENS_LIBRARIES | MAY_LOAD_ANYTHING))
        need_base(injection, BASE_LOADER);
    if (injection->plan.flags & PLAN_SAMPLE_ALL)
        need_base(injection, BASE_SAMPLER);
    for (int id = 0; id < MAX_COLLECTORS; id++) {
        if (has_use_for(injection, id)) {
            injection->collectors |= PLAN_COLLECTOR(id);
            /* At least BASE_LOADER is needed, to remove our variables from the environment. */
            need_base(injection, BASE_LOADER);
            need_base(injection, injection->plan.rules[id]->base);
        }
    }
}

bool injection_expects_samples(const struct load_plan *plan, unsigned traits)
{
    for (int id = 0; id < MAX_COLLECTORS; id++) {
        if ((plan->flags & traits & PLAN_COLLECTOR(id)) && plan->rules[id]->base == BASE_SAMPLER)
            return true;
    }
    return plan->flags & PLAN_SAMPLE_ALL;
}

/* Appends a NULL-terminated list of texts, and a NUL that the next text overwrites. */
static void add_texts(struct builder *builder, const char *const *texts)
{
    for (size_t size; *texts; builder->text_bytes += size, texts++) {
        size = strlen(*texts);
        if (builder->entries)
            memcpy(builder->text + builder->text_bytes, *texts, size + 1);
    }
}

#define ADD_TEXTS(builder, ...) add_texts(builder, (const char *const[]){__VA_ARGS__, NULL})

static void add_entry(struct builder *builder, char *entry)
{
    if (builder->entries)
        builder->entries[builder->entry_count] = entry;
    builder->entry_count++;
}

/* Starts a new entry, after the NUL of the previous one. */
static void begin_entry(struct builder *builder, const char *start)
{
    builder->text_bytes++;
    add_entry(builder, builder->entries ? builder->text + builder->text_bytes : NULL);
    ADD_TEXTS(builder, start);
}

static bool is_passed_on(const struct injection *injection)
{
    return injection->plan.flags & PLAN_PASSED_ON;
}

static const char *processor_of(const struct injection *injection)
{
    return injection->traits & PROGRAM_IS_32_BIT ? "i686" : PROCESSOR_NAME;
}

/* Whether the program can open our files. In a chroot, say, it can't, and ld.so would complain. */
static bool is_within_reach(const struct injection *injection)
{
    const char *const parts[] = {injection->plan.folder,           "/",
                                 processor_of(injection),          "/",
                                 base_file_names[injection->base], NULL};
    struct builder path = {0};

    add_texts(&path, parts);
    path = (struct builder){(char *[]){NULL}, alloca(path.text_bytes + 1)};
    add_texts(&path, parts);
    return program_could_read(injection->plan.area_path) && program_could_read(path.text);
}

bool injection_choose(struct injection *injection, const struct load_plan *plan, unsigned traits,
                      char *const *environment)
{
    static const char *const preloads[] = {"LD_PRELOAD", NULL};

    if (!(traits & (PROGRAM_IS_DYNAMIC | PROGRAM_EXECS_UNSEEN)) ||
        ((traits & PROGRAM_IS_32_BIT) && !(plan->flags & PLAN_32_BIT)))
        return false;
    if (environment_has_any(environment, preloads))
        traits |= PROGRAM_HAS_UNKNOWN_LIBRARIES;
    *injection = (struct injection){*plan, environment, traits};
    choose_libraries(injection);
    if (injection->base == BASE_NONE || must_stay_out(environment))
        return false;

    uint32_t *flags = &injection->plan.flags;

    *flags &= ~(uint32_t)(PLAN_HOOKS_LIBC | PLAN_PASSED_ON | PLAN_OPENS_LIBRARIES | PLAN_TRACES);
    *flags |= injection->base > BASE_SAMPLER ? PLAN_HOOKS_LIBC : 0;
    *flags |= traits & PROGRAM_TRACES ? PLAN_TRACES : 0;
    *flags |= traits & (PROGRAM_OPENS_LIBRARIES | MAY_LOAD_ANYTHING) ? PLAN_OPENS_LIBRARIES : 0;
    *flags |= traits & PROGRAM_EXECS_UNSEEN ? PLAN_PASSED_ON | PLAN_MAY_BE_FILTERED : 0;
    return is_within_reach(injection);
}

/* Puts our libraries first, so that our hooks come before an allocator that the user preloads. */
static void add_preload(struct builder *builder, const struct injection *injection)
{
    const char *given = environment_value(injection->environment, "LD_PRELOAD");
    const char *processor = is_passed_on(injection) ? "$PLATFORM" : processor_of(injection);
    const char *folder = injection->plan.folder;

    begin_entry(builder, "LD_PRELOAD=");
    ADD_TEXTS(builder, folder, "/", processor, "/", base_file_names[injection->base]);
    for (int id = 0; id < MAX_COLLECTORS; id++) {
        const struct preload_rule *rule = injection->plan.rules[id];

        if ((injection->collectors & PLAN_COLLECTOR(id)) && rule->file_name)
            ADD_TEXTS(builder, ":", folder, "/", processor, "/", rule->file_name);
    }
    if (given)
        ADD_TEXTS(builder, ":", given);
}

static void build(struct builder *builder, const struct injection *injection)
{
    char numbers[PLAN_NUMBERS_BYTES + 1];

    /* Add the option that lets ASan load after us. ASan reads only the first ASAN_OPTIONS. */
    if ((injection->traits & PROGRAM_HAS_ASAN) && !is_passed_on(injection)) {
        begin_entry(builder, SANITIZER_VARIABLE "=" SANITIZER_OPTION);
        ADD_TEXTS(builder, environment_value(injection->environment, SANITIZER_VARIABLE));
    }
    for (char *const *entry = injection->environment; entry && *entry; entry++) {
        if (!is_passed_on(injection) || !environment_entry_value(*entry, "LD_PRELOAD"))
            add_entry(builder, *entry);
    }
    add_preload(builder, injection);
    begin_entry(builder, AREA_VARIABLE "=");
    ADD_TEXTS(builder, injection->plan.area_path);
    plan_write_numbers(&injection->plan, numbers);
    begin_entry(builder, PLAN_VARIABLE "=");
    ADD_TEXTS(builder, numbers, injection->plan.folder);
    add_entry(builder, NULL);
}

size_t injection_size(const struct injection *injection)
{
    struct builder counter = {0};

    build(&counter, injection);
    return counter.entry_count * sizeof(char *) + counter.text_bytes + 1;
}

char **injection_build(const struct injection *injection, void *memory)
{
    struct builder builder = {0};

    build(&builder, injection);
    builder = (struct builder){memory, (char *)memory + builder.entry_count * sizeof(char *)};
    build(&builder, injection);
    return memory;
}
