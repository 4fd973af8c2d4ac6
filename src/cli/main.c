#include <errno.h>
#include <string.h>

#include "base/slice.h"
#include "base/text.h"
#include "command/record/command.h"
#include "os/startup.h"

/* X(name) stands for name_command, which cli/NAME.c or compat/NAME/command.c defines. */
#ifdef KYMOPROF_REMOTE_RECORDER
#define COMMANDS(X) X(record) X(control)
#else
#define COMMANDS(X)                                                                                \
    X(record)                                                                                      \
    X(control)                                                                                     \
    X(stats)                                                                                       \
    X(sql)                                                                                         \
    X(query)                                                                                       \
    X(diff)                                                                                        \
    X(view)                                                                                        \
    X(import)                                                                                      \
    X(merge)                                                                                       \
    X(export)                                                                                      \
    X(doctor)                                                                                      \
    X(nsys)                                                                                        \
    X(ncu)                                                                                         \
    X(nvprof)                                                                                      \
    X(vtune)                                                                                       \
    X(msprof)                                                                                      \
    X(generate)
#endif

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

const struct command *const all_commands[] = {COMMANDS(ADDRESS) NULL};

static const char *command_name_at(int index)
{
    return all_commands[index] ? all_commands[index]->name : NULL;
}

static void print_overview(FILE *out)
{
    fputs("kymoprof records where a program's time goes, into a report that survives.\n\n"
          "Usage: kymoprof COMMAND [OPTIONS] ...\n\nCommands:\n",
          out);
    for (int i = 0; command_name_at(i); i++)
        fprintf(out, "  %-8s %s\n", all_commands[i]->name, all_commands[i]->summary);
    fputs("\nExamples:\n"
          "  kymoprof record -o run -- ./app input.dat\n"
          "  kymoprof stats run.kymo\n"
          "  kymoprof view run.kymo\n\n"
          "`kymoprof help COMMAND` tells more; `kymoprof --version` prints the version.\n",
          out);
}

static int run_command(const struct command *command, char **words, bool wants_help)
{
    struct arguments arguments = {.wants_help = true};
    struct error err;
    int code = EXIT_OK;

    if (!wants_help && !arguments_parse(&arguments, command, words, &err))
        code = usage_error(&arguments, &err);
    else if (arguments.wants_help)
        code = command_print_help(command, stdout);
    else if (arguments.wants_version)
        printf("kymoprof " KYMOPROF_VERSION ", with the command line of %s\n", command->name);
    else
        code = command->run(&arguments);
    arguments_free(&arguments);
    return code;
}

/* Returns the vendor's command whose name the program was started under, or NULL. */
static const struct command *linked_command(const char *program)
{
    struct slice name = slice_of(text_base_name(program));
    size_t dot = slice_find_last(name, '.');

    if (slice_is_any_case(slice_from(name, dot), slice_of(".exe")))
        name = slice_before(name, dot);
    for (int i = 0; all_commands[i]; i++) {
        if (all_commands[i]->dialect && slice_is_any_case(name, slice_of(all_commands[i]->name)))
            return all_commands[i];
    }
    return NULL;
}

static int dispatch(const char *program, char **words)
{
    const struct command *linked = linked_command(program);
    struct error err;

    if (linked)
        return run_command(linked, words, false);
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("kymoprof " KYMOPROF_VERSION);
        return EXIT_OK;
    }

    if (strcmp(words[0], FORWARDER_WORD) == 0)
        return run_forwarder();

    bool wants_help =
        !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h");

    if (wants_help && !words[1]) {
        print_overview(stdout);
        return EXIT_OK;
    }

    int index = choose_name(words[wants_help], command_name_at, "command", &err);

    if (index < 0) {
        say("%s", err.message);
        return EXIT_USAGE;
    }
    return run_command(all_commands[index], words + 1, wants_help);
}

int main(int argc, char **argv)
{
    /* On Windows our stderr is a pipe even in a console, and libc would buffer it. */
    setvbuf(stderr, NULL, _IONBF, 0);
    argv = startup_begin(argv);

    int code = dispatch(argc > 0 ? argv[0] : "", argv + (argc > 0));

    if (fflush(stdout) != 0 || ferror(stdout)) {
        if (!startup_has_lost_reader())
            say("cannot write to standard output: %s", strerror(errno));
        code = EXIT_ERROR;
    }
    return startup_end(code);
}
