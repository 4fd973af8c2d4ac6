/*
 * A frame records the file of its current line, which need not be the file that defines its
 * function. Native code is sometimes credited to a header, or after link-time optimisation to
 * another source file. So frames with one name and two files may still be one function.
 *
 * Only scripts and C, C++ and Fortran source files tell functions apart. Native frames of one name
 * that are called from the same line count as one function; a union-find joins their definitions.
 */
#include "analysis/common/function_scopes.h"

#include "base/interner.h"
#include "base/text.h"

/* A path is shortened to at most this many components. If that is ambiguous, it is shown whole. */
enum { MAX_PATH_PARTS = 8 };
/* Bounds the scan of each frame's path, as a damaged report can hold a name of a megabyte. */
enum { MAX_PATH_BYTES = 4096 };

/* A function's frames in one file. */
struct definition {
    uint32_t function, module, file;
    uint32_t first;   /* the first definition of this function and module */
    uint32_t same_as; /* the union-find's parent: itself, or an earlier definition */
    uint32_t count;   /* distinct functions of this name; set only in the first definition */
    uint32_t scope;
};

struct definitions {
    struct report *report;
    ARRAY(struct definition) all; /* indexed from 1 */
    struct map by_file; /* by function, module and file; file 0 gives the first definition */
    struct map by_caller;
};

static bool is_script(const char *file)
{
    return text_ends_with(file, ".py");
}

static bool is_source_file(const char *file)
{
    static const char *const endings[] = {".c",   ".cc", ".cpp", ".cxx", ".C",   ".cu",
                                          ".hip", ".f",  ".F",   ".f90", ".F90", ".py"};
    bool is_path = file && strnlen(file, MAX_PATH_BYTES) < MAX_PATH_BYTES;
    const char *ending = is_path ? strrchr(file, '.') : NULL;

    for (size_t i = 0; ending && i < COUNT_OF(endings); i++) {
        if (strcmp(ending, endings[i]) == 0)
            return true;
    }
    return false;
}

static uint64_t key_of(const struct frame *frame)
{
    return (uint64_t)frame->function << 32 | frame->module;
}

static uint32_t root_of(struct definitions *definitions, uint32_t id)
{
    struct definition *all = definitions->all.items;

    while (all[id].same_as != id)
        id = all[id].same_as = all[all[id].same_as].same_as;
    return id;
}

/* Returns the id of the frame's definition, or 0 if the frame has no usable source file. */
static uint32_t define(struct definitions *definitions, const struct frame *frame)
{
    uint64_t key = key_of(frame);
    uint32_t id = frame->file ? (uint32_t)map_get(&definitions->by_file, key, frame->file) : 0;

    if (id || !is_source_file(report_text(definitions->report, frame->file)))
        return id;
    id = (uint32_t)definitions->all.count;

    uint32_t first = (uint32_t)map_get(&definitions->by_file, key, 0);
    struct definition added = {frame->function, frame->module, frame->file, first ? first : id, id};

    if (!report_allocated(definitions->report,
                          ARRAY_PUSH(&definitions->all, added) &&
                              map_put(&definitions->by_file, key, frame->file, id) &&
                              map_put(&definitions->by_file, key, 0, added.first)))
        return 0;
    definitions->all.items[added.first].count++;
    return id;
}

/* Returns a key for the calling frame, or 0 for a root. Equal frames share one pointer. */
static uint64_t caller_of(const struct report *report, uint32_t stack)
{
    uint32_t parent = report_stack_parent(report, stack);

    return parent ? (uintptr_t)report_stack_frame(report, parent) : 0;
}

static void join_by_caller(struct definitions *definitions, uint32_t stack, uint32_t id)
{
    struct definition *all = definitions->all.items;
    uint64_t caller = caller_of(definitions->report, stack);
    uint32_t first = all[id].first;

    if (all[first].count < 2 || !caller ||
        is_script(report_text(definitions->report, all[id].file)))
        return;

    uint32_t other = (uint32_t)map_get(&definitions->by_caller, first, caller);

    if (!other) {
        report_allocated(definitions->report, map_put(&definitions->by_caller, first, caller, id));
    } else if ((id = root_of(definitions, id)) != (other = root_of(definitions, other))) {
        all[MAX(id, other)].same_as = MIN(id, other);
        all[first].count--;
    }
}

static const char *last_parts(const char *path, int count)
{
    for (const char *end = path + strlen(path); count <= MAX_PATH_PARTS && end > path; end--) {
        if ((end[-1] == '/' || end[-1] == '\\') && --count == 0)
            return end;
    }
    return path;
}

static void name_scope(struct report *report, struct definition *definition, const char *path)
{
    const char *module = report_text(report, definition->module);
    struct buffer scope = {0};

    if (!module || strcmp(module, last_parts(path, 1)) == 0)
        buffer_add_text(&scope, path);
    else
        buffer_printf(&scope, "%s (%s)", module, path);
    definition->scope = report_name(report, buffer_text(&scope));
    report_free_text(report, &scope);
}

/* Gives a scope to each definition whose path is unique in its last `part_count` components. */
static void name_scopes(struct definitions *definitions, int part_count)
{
    struct report *report = definitions->report;
    struct definition *all = definitions->all.items;
    struct map counts = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t id = 1; id < definitions->all.count; id++) {
            if (all[id].scope || all[id].same_as != id || all[all[id].first].count < 2)
                continue;

            const char *path = last_parts(report_text(report, all[id].file), part_count);
            uint32_t name = report_name(report, path);
            uint64_t count = map_get(&counts, all[id].first, name);

            if (pass == 0)
                report_allocated(report, map_put(&counts, all[id].first, name, count + 1));
            else if (count == 1)
                name_scope(report, &all[id], path);
        }
    }
    map_free(&counts);
}

static uint32_t scope_of(struct definitions *definitions, uint32_t stack, uint32_t id)
{
    const struct frame *frame = report_stack_frame(definitions->report, stack);

    if (!id)
        id = (uint32_t)map_get(&definitions->by_caller,
                               map_get(&definitions->by_file, key_of(frame), 0),
                               caller_of(definitions->report, stack));

    uint32_t scope = definitions->all.items[root_of(definitions, id)].scope;

    return scope ? scope : frame->module;
}

uint32_t *function_scopes_find(struct report *report, uint32_t count)
{
    /* Holds each stack's definition id, until the last loop replaces it with the scope. */
    uint32_t *ids = calloc((size_t)count + 1, sizeof *ids);
    struct definitions definitions = {report};

    if (!ids || !ARRAY_PUSH(&definitions.all, (struct definition){0})) {
        free(ids);
        return NULL;
    }
    for (uint32_t stack = 1; stack <= count; stack++)
        ids[stack] = define(&definitions, report_stack_frame(report, stack));
    for (uint32_t stack = 1; stack <= count; stack++)
        join_by_caller(&definitions, stack, ids[stack]);
    for (int part_count = 1; part_count <= MAX_PATH_PARTS + 1; part_count++)
        name_scopes(&definitions, part_count);
    for (uint32_t stack = 1; stack <= count; stack++)
        ids[stack] = scope_of(&definitions, stack, ids[stack]);
    free(definitions.all.items);
    map_free(&definitions.by_file);
    map_free(&definitions.by_caller);
    return ids;
}
