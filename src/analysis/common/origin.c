#include "analysis/common/origin.h"

#include <strings.h>

#include "base/slice.h"
#include "base/text.h"
#include "query/function_name.h"

enum priority {
    PRIORITY_LANGUAGE = 1,
    PRIORITY_NATIVE,
    PRIORITY_PYTHON_LIBRARY,
    PRIORITY_PYTHON,
};

/* Recognises names such as xmalloc, PyObject_Malloc and sqlite3_realloc64. */
static bool is_allocator_wrapper(const char *function)
{
    static const char *const endings[] = {"malloc",   "calloc",    "realloc", "zalloc", "malloc0",
                                          "malloc64", "realloc64", "strdup",  NULL};
    size_t size = strlen(function);

    for (const char *const *ending = endings; *ending; ending++) {
        if (size >= strlen(*ending) && strcasecmp(function + size - strlen(*ending), *ending) == 0)
            return true;
    }
    return false;
}

/* Whether the frame lacks a symbol, so that its name is just its module and an offset. */
static bool is_unnamed(const struct report *report, const struct frame *frame)
{
    enum { LONGEST_BYTES = 300 };
    const char *name = report_text(report, frame->function);

    return !name || (strnlen(name, LONGEST_BYTES) < LONGEST_BYTES && strstr(name, "+0x"));
}

static bool is_standard_python(const char *file)
{
    return text_starts_with(file, "<frozen ") ||
           (strstr(file, "/lib/python3") && !strstr(file, "-packages/"));
}

static enum priority priority_of(struct report *report, const struct frame *frame)
{
    static const char *const modules[] = {"libc.so", "libc-2.",  "libpthread", "libstdc++",
                                          "libc++",  "ld-linux", "[wait]",     "libkymoprof-",
                                          "libm.so", "libm-2.",  "libgcc_s",   "libgfortran",
                                          "libgomp", "[kernel]", "[vdso]",     OWN_CODE_NAME};
    static const char *const scopes[] = {"std::",   "__gnu_cxx::", "__gthread", "operator new",
                                         "alloc::", "<alloc::",    "core::",    "<core::",
                                         "<std::",  "__rust_"};
    const char *file = report_text(report, frame->file);
    struct buffer function = {0};

    if (file && (text_ends_with(file, ".py") ||
                 (file[0] == '<' && text_ends_with(file, ">") && frame->file == frame->module)))
        return is_standard_python(file) ? PRIORITY_PYTHON_LIBRARY : PRIORITY_PYTHON;
    if (file && text_starts_with(file, "/rustc/"))
        return PRIORITY_LANGUAGE;
    if (frame->function)
        function_name_add_plain(&function, report_text(report, frame->function));

    bool is_language =
        SLICE_STARTS_WITH_ANY(slice_of(report_text(report, frame->module)), modules) ||
        SLICE_STARTS_WITH_ANY(slice_of(buffer_text(&function)), scopes) ||
        is_allocator_wrapper(buffer_text(&function));

    report_free_text(report, &function);
    return is_language ? PRIORITY_LANGUAGE : PRIORITY_NATIVE;
}

uint32_t *origins_find(struct report *report)
{
    size_t count = (size_t)report_stack_count(report) + 1;
    uint32_t *origins = calloc(count, sizeof *origins);
    uint8_t *priorities = calloc(count, sizeof *priorities); /* by stack: its origin's priority */
    struct map known = {0};

    for (uint32_t stack = 1; origins && priorities && stack < count; stack++) {
        const struct frame *frame = report_stack_frame(report, stack);
        uint32_t parent = report_stack_parent(report, stack);
        uint64_t code = (uint64_t)frame->function << 32 | frame->module;
        uint64_t priority = map_get(&known, code, frame->file);

        if (!priority)
            map_put(&known, code, frame->file, priority = priority_of(report, frame));

        /* In a stripped library, prefer the named entry function to its unnamed callees. */
        const struct frame *outer = parent ? report_stack_frame(report, origins[parent]) : NULL;
        bool says_less = outer && outer->module == frame->module && is_unnamed(report, frame) &&
                         !is_unnamed(report, outer);

        origins[stack] = priority >= priorities[parent] && !says_less ? stack : origins[parent];
        priorities[stack] = (uint8_t)MAX(priority, priorities[parent]);
    }
    if (!priorities) {
        free(origins);
        origins = NULL;
    }
    map_free(&known);
    free(priorities);
    return origins;
}
