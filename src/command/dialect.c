#include "command/dialect.h"

#include "base/array.h"
#include "base/text.h"

enum { HELP_WIDTH = 96 };

bool word_is_among(struct slice word, const char *list, char separator)
{
    for (struct slice rest = slice_of(list); rest.size > 0;) {
        if (slice_equals(slice_take_until(&rest, separator), word))
            return true;
    }
    return false;
}

struct slice dialect_find_choice(const char *value, const char *choices)
{
    static const char *const synonyms[] = {"on|true|yes|1", "off|false|no|0"};

    for (struct slice rest = slice_of(choices); rest.size > 0;) {
        struct slice choice = slice_take_until(&rest, '|');

        if (slice_is_any_case(choice, slice_of(value)))
            return choice;
        for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
            if (word_is_among(choice, synonyms[i], '|') &&
                word_is_among(slice_of(value), synonyms[i], '|'))
                return choice;
        }
    }
    return (struct slice){0};
}

const char *dialect_dashes(const struct dialect *dialect, size_t name_size)
{
    return (dialect && dialect->has_single_dashes) || name_size == 1 ? "-" : "--";
}

void dialect_add_unsupported(const struct dialect *dialect, struct buffer *out)
{
    static const char *const titles[] = {
        [MET_ANYWAY] = "Accepted, with nothing left to do",
        [HARMLESS] = "A warning, unless the value asks for what happens anyway",
        [CHANGES_MEANING] = "An error, unless the value asks for what happens anyway",
    };

    for (enum verdict verdict = MET_ANYWAY; verdict <= CHANGES_MEANING; verdict++) {
        size_t start = out->size, line_start = 0;

        for (const struct unsupported_flag *flag = dialect->unsupported; flag->names; flag++) {
            for (struct slice rest = slice_of(flag->names);
                 flag->verdict == verdict && rest.size;) {
                struct slice name = slice_take_until(&rest, ' ');

                if (out->size == start)
                    buffer_printf(out, "\n%s:", titles[verdict]);
                if (!line_start || out->size - line_start + name.size > HELP_WIDTH) {
                    line_start = out->size;
                    buffer_add_text(out, "\n ");
                }
                buffer_printf(out, " %s%.*s", dialect_dashes(dialect, name.size),
                              SLICE_SHOWN(name));
            }
        }
        buffer_add_text(out, line_start ? "\n" : "");
    }
}

bool option_is_in_mode(const struct option *option, const char *mode)
{
    return !mode || !option->modes || word_is_among(slice_of(mode), option->modes, ' ');
}

static bool is_harmless_in_other_modes(const struct dialect *dialect, const char *name,
                                       const char *value)
{
    for (struct slice rest = slice_of(dialect->harmless_in_other_modes); rest.size > 0;) {
        struct slice setting = slice_take_until(&rest, ' ');

        if (slice_is(slice_take_until(&setting, '='), name) &&
            (setting.size == 0 || slice_equals(setting, slice_of(value))))
            return true;
    }
    return false;
}

bool arguments_enter_mode(struct arguments *arguments, const char *mode, struct error *err)
{
    const struct command *command = arguments->command;
    bool records = arguments->runs_a_program = strcmp(mode, PROFILE) == 0;

    if (!records && arguments->operands[0])
        return error_set(err, "%s reads a result here and runs nothing, so it did not expect '%s'",
                         command->name, arguments->operands[0]);
    for (size_t i = 0; command->options[i].name; i++) {
        const struct option *option = &command->options[i];

        if (!arguments->given[i] || option_is_in_mode(option, mode))
            continue;

        const char *value = option->value ? buffer_text(&arguments->values[i]) : NULL;
        bool is_harmless = is_harmless_in_other_modes(command->dialect, option->name, value);

        arguments->given[i] = false;
        if (!flag_unsupported(
                arguments, option->name, value, is_harmless ? HARMLESS : CHANGES_MEANING,
                records ? "it is for reading a result" : "it is for a recording", err))
            return false;
    }
    return true;
}

bool argument_is(struct arguments *arguments, const char *name, const char *choices)
{
    const char *value = argument_text(arguments, name);

    return value && dialect_find_choice(value, choices).size > 0;
}

bool argument_count(struct arguments *arguments, const char *name, int64_t *value,
                    struct error *err)
{
    const char *text = argument_text(arguments, name);

    return !text || (text_to_integer(text, value) && *value >= 0) ||
           error_set(err, "%s%s takes a whole number, not '%s'",
                     dialect_dashes(arguments->command->dialect, strlen(name)), name, text);
}

bool flag_unsupported_as_typed(struct slice typed, const char *value, enum verdict verdict,
                               const char *reason, struct error *err)
{
    const char *equals = value ? "=" : "";

    value = value ? value : "";
    if (verdict == HARMLESS)
        say("warning: %.*s%s%s is ignored: %s", SLICE_SHOWN(typed), equals, value, reason);
    return verdict != CHANGES_MEANING || error_set(err, "%.*s%s%s can't be honoured: %s",
                                                   SLICE_SHOWN(typed), equals, value, reason);
}

bool flag_unsupported(const struct arguments *arguments, const char *name, const char *value,
                      enum verdict verdict, const char *reason, struct error *err)
{
    char typed[MAX_TYPED_NAME_BYTES];

    snprintf(typed, sizeof typed, "%s%s", dialect_dashes(arguments->command->dialect, strlen(name)),
             name);
    return flag_unsupported_as_typed(slice_of(typed), value, verdict, reason, err);
}
