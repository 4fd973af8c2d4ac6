#include "command/command.h"

#include "base/array.h"
#include "base/text.h"
#include "command/dialect.h"

enum { HELP_COLUMN = 30 };

int choose_name(const char *typed, const char *(*name_at)(int index), const char *what,
                struct error *err)
{
    struct suggestion suggestion = {.typed = typed};

    for (int i = 0; name_at(i); i++) {
        if (strcmp(typed, name_at(i)) == 0)
            return i;
        suggestion_offer(&suggestion, name_at(i));
    }
    error_set(err, "there is no %s '%s'; ", what, typed);
    if (suggestion.best)
        error_append(err, "did you mean '%s'?", suggestion.best);
    for (int i = 0; !suggestion.best && name_at(i); i++)
        error_append(err, "%s%s", i == 0 ? "choose from " : ", ", name_at(i));
    return -1;
}

int choose_next_name(const char **list, const char *(*name_at)(int index), const char *what,
                     struct error *err)
{
    const char *start = *list + strspn(*list, " "), *comma = strchr(start, ',');
    char name[MAX_TYPED_NAME_BYTES];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, ","), start);
    *list = comma ? comma + 1 : NULL;
    return choose_name(name, name_at, what, err);
}

void command_add_more_help(const struct command *command, struct buffer *out)
{
    if (command->add_more_help)
        command->add_more_help(out);
    if (command->dialect)
        dialect_add_unsupported(command->dialect, out);
}

int command_print_help(const struct command *command, FILE *out)
{
    struct buffer more = {0};

    fprintf(out, "%s.\n\nUsage: kymoprof %s [OPTIONS]%s%s\n\nOptions:\n", command->summary,
            command->name, *command->operands ? " " : "", command->operands);
    for (const struct option *option = command->options; option->help; option++) {
        int used =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");

        used += fprintf(out, "--%s %s", option->name, option->value ? option->value : "");
        for (const char *line = option->help; *line; used = 0) {
            int size = (int)strcspn(line, "\n");

            fprintf(out, "%*s%.*s\n", MAX(HELP_COLUMN - used, 1), "", size, line);
            line += size + (line[size] == '\n');
        }
    }
    command_add_more_help(command, &more);
    fprintf(out, "%s\nExamples:\n%s", buffer_text(&more), command->examples);

    struct error err;
    bool ok = !more.failed || error_no_memory(&err);

    buffer_free(&more);
    return conclude(ok, &err);
}

int usage_error(const struct arguments *arguments, const struct error *err)
{
    bool is_misuse = err->kind != ERROR_NO_MEMORY;

    say("%s", err->message);
    if (is_misuse)
        say("see `kymoprof help %s`", arguments->command->name);
    return arguments->runs_a_program ? EXIT_OUR_FAILURE : is_misuse ? EXIT_USAGE : EXIT_ERROR;
}

int conclude(bool ok, const struct error *err)
{
    if (!ok)
        say("%s", err->message);
    return ok ? EXIT_OK : EXIT_ERROR;
}
