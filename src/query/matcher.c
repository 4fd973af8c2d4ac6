/*
 * Keep this in step with the viewer: web/src/api/cells.ts names the events, and
 * web/src/ui/canvas.ts matches them in the same way.
 */
#include "query/matcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/case_fold.h"
#include "base/text.h"
#include "query/function_name.h"
#include "report/read/stacks.h"

#define ANONYMOUS "(anonymous namespace)::"

enum verdict { UNJUDGED, MATCHES, DIFFERS };

struct matcher matcher_begin(struct report *report, const char *text)
{
    struct matcher matcher = {report};

    matcher.text = text ? case_fold(&matcher.folded_text, text) : NULL;
    return matcher;
}

static bool holds(struct matcher *matcher, const char *name)
{
    return strstr(case_fold(&matcher->folded_name, name), matcher->text) != NULL;
}

/* Matches the name in full, or as the timeline shows it: no anonymous namespaces or C++ types. */
static bool holds_in_any_form(struct matcher *matcher, const char *name)
{
    struct buffer *shortened = &matcher->shortened, plain = {0};

    if (holds(matcher, name))
        return true;
    shortened->size = 0;
    for (const char *next; (next = strstr(name, ANONYMOUS)); name = next + strlen(ANONYMOUS))
        buffer_add(shortened, name, (size_t)(next - name));
    buffer_add_text(shortened, name);
    function_name_add_plain(&plain, buffer_text(shortened));

    bool is_held = holds(matcher, buffer_text(shortened)) || holds(matcher, buffer_text(&plain));

    matcher->failed |= shortened->failed || plain.failed;
    buffer_free(&plain);
    return is_held;
}

static bool has_name(struct matcher *matcher, uint32_t name)
{
    while (matcher->of_names.count <= name) {
        if (!ARRAY_PUSH(&matcher->of_names, UNJUDGED))
            return !(matcher->failed = true);
    }

    uint8_t *verdict = &matcher->of_names.items[name];

    if (*verdict == UNJUDGED) {
        const char *text =
            report_text(matcher->report, function_name_demangled(matcher->report, name));

        *verdict = text && holds_in_any_form(matcher, text) ? MATCHES : DIFFERS;
    }
    return *verdict == MATCHES;
}

static bool judge_stacks(struct matcher *matcher)
{
    struct report *report = matcher->report;
    uint32_t count = report_stack_count(report);
    bool *verdicts = matcher->of_stacks = calloc((size_t)count + 1, sizeof *verdicts);

    for (uint32_t stack = 1; verdicts && stack <= count; stack++) {
        uint32_t function = report_stack_frame(report, stack)->function;

        verdicts[stack] = verdicts[report_stack_parent(report, stack)] ||
                          (function ? has_name(matcher, function) : holds(matcher, "[unknown]"));
    }
    matcher->failed |= !verdicts;
    return verdicts != NULL;
}

bool matcher_has_stack(struct matcher *matcher, uint32_t stack)
{
    if (!stack)
        return holds(matcher, "[no stack]");
    return (matcher->of_stacks || judge_stacks(matcher)) && matcher->of_stacks[stack];
}

static bool has_iteration(struct matcher *matcher, int64_t number)
{
    char name[sizeof "iteration " + MAX_INTEGER_BYTES];

    snprintf(name, sizeof name, "iteration %" PRId64, number);
    return holds(matcher, number == VALUE_NULL ? "iteration" : name);
}

/* A state must equal the whole text. Otherwise a search for "read" would match `ready`. */
static bool is_state(const struct matcher *matcher, const char *state)
{
    return state && strcasecmp(state, matcher->text) == 0;
}

int matcher_column(const struct zoom_kind *kind)
{
    if (kind->table == TABLE_THREAD_STATES)
        return STATE_NAME;
    return zoom_kind_has_readings(kind) ? NO_COLUMN : kind->value;
}

bool matcher_wants(const struct matcher *matcher, const struct zoom_kind *kind)
{
    if (kind->table != TABLE_THREAD_STATES)
        return matcher_column(kind) != NO_COLUMN;
    return is_state(matcher, "running") || is_state(matcher, "ready") ||
           is_state(matcher, "waiting") || is_state(matcher, STATE_OFF_CPU);
}

bool matcher_has_event(struct matcher *matcher, const struct zoom_kind *kind, int64_t value)
{
    switch (kind->table) {
    case TABLE_SAMPLES:
        return matcher_has_stack(matcher, (uint32_t)value);
    case TABLE_ITERATIONS:
        return has_iteration(matcher, value);
    case TABLE_THREAD_STATES:
        return is_state(matcher, report_text(matcher->report, (uint32_t)value));
    default:
        return has_name(matcher, (uint32_t)value);
    }
}

bool matcher_end(struct matcher *matcher, struct error *err)
{
    matcher->failed |= matcher->folded_text.failed || matcher->folded_name.failed;
    buffer_free(&matcher->folded_text);
    buffer_free(&matcher->folded_name);
    free(matcher->of_names.items);
    free(matcher->of_stacks);
    buffer_free(&matcher->shortened);
    return !matcher->failed || error_no_memory(err);
}
