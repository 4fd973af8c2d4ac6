/* Error messages for a file that no format reads. Each says what to do with the file. */
#include "base/text.h"
#include "import/core/format.h"

enum { TAR_MAGIC_OFFSET = 257 };

bool advise(const char *predicate, const char *path, struct error *err)
{
    return !error_set(err, "%s %s", path, predicate);
}

bool advise_columns(const char *columns, const char *path, struct error *err)
{
    return !error_set(
        err, "%s has no header with all of the columns %s; restore them, or export it again", path,
        columns);
}

static void advise_conversion(const struct closed_format *conversion, const char *path,
                              struct error *err)
{
    struct slice base = slice_of(text_base_name(path));
    struct buffer converted = {0}, command = {0}, original = {0};
    const char *prefix = path[0] == '-' ? "./" : "";

    buffer_printf(&original, "%s%s", prefix, path);
    buffer_printf(&converted, "%s%.*s%s", prefix,
                  (int)(base.bytes - path) +
                      (int)slice_before(base, slice_find_last(base, '.')).size,
                  path, conversion->extension);
    /* If the output would have the input's name, adds a second extension to spare the input. */
    if (strcmp(buffer_text(&converted), buffer_text(&original)) == 0)
        buffer_add_text(&converted, conversion->extension);
    buffer_add_text(&command, conversion->command);
    if (!conversion->output_flag)
        text_add_shell_word(&command, buffer_text(&original));
    buffer_printf(&command, " %s", conversion->output_flag ? conversion->output_flag : ">");
    text_add_shell_word(&command, buffer_text(&converted));
    if (conversion->output_flag)
        text_add_shell_word(&command, buffer_text(&original));
    error_set_kind(err, ERROR_NEEDS_EXPORT,
                   "%s is %s, not a kymoprof report or an open format; convert it first: %s", path,
                   conversion->description, buffer_text(&command));
    buffer_free(&original);
    buffer_free(&converted);
    buffer_free(&command);
}

static bool is_archive(struct slice head)
{
    return slice_starts_with(head, "PK\3\4") ||
           slice_starts_with(slice_from(head, TAR_MAGIC_OFFSET), "ustar") ||
           slice_starts_with(head, "BZh") || slice_starts_with(head, "\3757zXZ");
}

static bool explain_by_format(const struct input *input, struct error *err)
{
    for (const struct import_format *const *format = import_formats; *format; format++) {
        if ((*format)->explain && (*format)->explain(input->path, input->rest, err))
            return true;
    }
    return false;
}

void advice_give(const struct input *input, struct error *err)
{
    const struct import_format *tool = format_of_closed(input->rest);

    if (tool && tool->closed->command)
        advise_conversion(tool->closed, input->path, err);
    else if (tool)
        tool->explain(input->path, input->rest, err);
    else if (slice_trim(input->rest).size == 0)
        error_set(err, "%s is empty%s; copy it again, or record again", input->path,
                  input_was_cut(input) ? " as far as it goes, for it is truncated" : "");
    else if (is_archive(input->rest))
        advise("is an archive, or compressed with neither gzip nor zstd; unpack it first",
               input->path, err);
    else if (!explain_by_format(input, err))
        advise("is not a kymoprof report, nor in a format that kymoprof imports; "
               "`kymoprof help import` lists those",
               input->path, err);
}
