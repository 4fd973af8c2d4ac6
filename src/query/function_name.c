#include "query/function_name.h"

#include "base/demangle.h"
#include "base/slice.h"
#include "base/text.h"
#include "report/format/iteration.h"

#define ANONYMOUS "(anonymous namespace)"
#define OPERATOR "operator"

/* Only this many bytes of a range's name are examined, as every range goes through here. */
enum { TELLING_BYTES = 512 };

/* Returns how many leading bytes to copy unparsed: in `operator<`, the `<` opens no template. */
static size_t literal_size(const char *text)
{
    if (text_starts_with(text, ANONYMOUS))
        return strlen(ANONYMOUS);
    if (!text_starts_with(text, OPERATOR))
        return 0;

    const char *symbol = text + strlen(OPERATOR);

    if (text_starts_with(symbol, "()"))
        return strlen(OPERATOR "()");
    return strlen(OPERATOR) + (*symbol == ' ' ? 1 : strspn(symbol, "<>=-"));
}

void function_name_add_plain(struct buffer *out, const char *name)
{
    size_t start = out->size, depth = 0;

    /* Leave alone what isn't a C++ signature, such as a runtime's name for generated code. */
    if (!strchr(name, '(') || !strpbrk(name + strlen(name) - 1, ")t&") || strchr(name, '/')) {
        buffer_add_text(out, name);
        return;
    }
    for (const char *next = name; *next;) {
        size_t size = literal_size(next);

        if (size == 0 && strchr("<(", *next))
            depth++;
        else if (size == 0 && strchr(">)", *next))
            depth -= depth > 0;
        else if (size == 0 && *next == ' ' && text_starts_with(next, " const") && next > name &&
                 next[-1] == ')')
            size = strlen(" const");
        else if (size == 0 && *next == ' ')
            out->size = depth == 0 && !strchr("<&", next[1]) ? start : out->size;
        else if (depth == 0)
            buffer_add(out, next, size ? size : 1);
        next += size ? size : 1;
    }
}

uint32_t function_name_demangled(struct report *report, uint32_t name)
{
    const char *text = report_text(report, name);

    if (!text || text[0] != '_' || text[1] != 'Z')
        return name;

    uint32_t readable = (uint32_t)map_get(report_demangled_names(report), name, 0);
    struct buffer demangled = {0};

    if (readable)
        return readable;
    demangle_add(&demangled, text);
    if ((readable = report_name(report, buffer_text(&demangled))))
        map_put(report_demangled_names(report), name, 0, readable);
    report_free_text(report, &demangled);
    return readable;
}

uint32_t range_name_folded(struct report *report, uint32_t name)
{
    const char *text = report_text(report, name);
    size_t size = text ? strnlen(text, TELLING_BYTES) : 0;
    struct slice start = {text, size};
    /* PyTorch appends a serial number to each operator's NVTX range. */
    size_t serial_at = MIN(slice_find(start, ", seq = "), slice_find(start, ", op_id = "));
    const char *serial = serial_at == SLICE_NOT_FOUND ? NULL : text + serial_at;
    struct buffer stem = {0};

    if (!serial &&
        (!text || size == TELLING_BYTES || iteration_mark_of(text, size, NULL).number < 0))
        return name;
    while (!serial && text[size - 1] >= '0' && text[size - 1] <= '9')
        size--;
    buffer_printf(&stem, "%.*s%s", (int)(serial ? (size_t)(serial - text) : size), text,
                  serial ? "" : "N");
    name = report_name(report, buffer_text(&stem));
    report_free_text(report, &stem);
    return name;
}

bool range_name_is_iteration(const char *text)
{
    char numbered[64];
    size_t size = text ? strnlen(text, TELLING_BYTES) : 0;

    if (size == 0 || size > sizeof numbered)
        return false;
    memcpy(numbered, text, size);
    numbered[size - 1] = '0';
    return iteration_mark_of(text, size, NULL).strength > 0 ||
           (text[size - 1] == 'N' && iteration_mark_of(numbered, size, NULL).strength > 0);
}
