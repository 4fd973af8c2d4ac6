/*
 * Commands and their options. A command is a descriptor, from which the parser (arguments.c), the
 * help, the man page and the shells' completions all work.
 */
#ifndef KYMOPROF_COMMAND_COMMAND_H
#define KYMOPROF_COMMAND_COMMAND_H

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    EXIT_REGRESSION = 3,
    /* `record` exits with its target's status, so its own failures use only high codes. */
    EXIT_OUR_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_CONNECTION_LOST = 255, /* the code that ssh uses */
};

enum { MAX_OPTIONS = 32, MAX_TYPED_NAME_BYTES = 64 };

struct option {
    char letter;      /* or 0 */
    const char *name; /* NULL ends a table */
    /* The value's name in the help, or NULL for a switch. In a dialect, "a|b" lists the choices. */
    const char *value;
    const char *help; /* NULL for an internal option, which is hidden; list those last */
    /* `modes` and `record_option` are only for commands with a dialect. */
    const char *modes;                   /* the option's modes, separated by spaces; NULL for all */
    const char *record_option;           /* the option of `record` to pass the value to; or NULL */
    const char *(*choice_at)(int index); /* the values for shell completion; NULL past the last */
};

/* A repeated LIST option's values are joined with commas. For other options, the last one wins. */
static inline bool option_takes_list(const struct option *option)
{
    return option->value && strcmp(option->value, "LIST") == 0;
}

/* clang-format off */
#define KEEP_SECRETS_OPTION {0, "keep-secrets", NULL, "leave passwords and tokens in command lines"}
/* clang-format on */

/* A parsed command line. */
struct arguments {
    const struct command *command;
    struct buffer values[MAX_OPTIONS]; /* in the order of the command's options */
    bool given[MAX_OPTIONS];
    char **operands; /* ends with NULL */
    int operand_count;
    const char *verb; /* the subcommand, such as "stats" in `nsys stats`; or NULL */
    bool wants_help, wants_version;
    bool runs_a_program;        /* if set, wrong usage exits with EXIT_OUR_FAILURE */
    struct record_hooks *hooks; /* only for `record`; or NULL */
};

struct command {
    const char *name, *operands, *summary;
    const struct option *options;
    const char *examples;
    void (*add_more_help)(struct buffer *out); /* or NULL */
    int min_operands, max_operands;
    bool runs_a_program; /* if set, the first operand ends the options */
    /* Only for a vendor's command, such as nsys. A link to kymoprof with that name runs it too. */
    const struct dialect *dialect;
    int (*run)(struct arguments *arguments);
};

/* The program's commands, in the order of the help, up to a NULL. cli/main.c lists them. */
extern const struct command *const all_commands[];

/*
 * Parses the words after the command's name, and moves the operands to the front of `words`. Stops
 * at a request for the help or the version. Free `arguments` even after a failure.
 */
bool arguments_parse(struct arguments *arguments, const struct command *command, char **words,
                     struct error *err);
/* These two build arguments without a command line. arguments_set fails if memory runs out. */
void arguments_init(struct arguments *arguments, const struct command *command);
bool arguments_set(struct arguments *arguments, const char *name, const char *value);
void arguments_free(struct arguments *arguments);

/* Turns redaction off if --keep-secrets was given. Call it before reading or writing a report. */
void arguments_heed_keep_secrets(struct arguments *arguments);

/* Returns an option's value: "" for a switch, and NULL if the option was not given. */
const char *argument_text(struct arguments *arguments, const char *name);
/* These three parse an option's value. They leave the result alone if the option was not given. */
bool argument_integer(struct arguments *arguments, const char *name, int64_t lowest,
                      int64_t highest, int64_t *value, struct error *err);
bool argument_duration(struct arguments *arguments, const char *name, int64_t *value,
                       struct error *err);
/* Parses a comma-separated list of names. Sets bit i of `*set` if the list has name_at(i). */
bool argument_bits(struct arguments *arguments, const char *name, const char *(*name_at)(int index),
                   const char *what, unsigned *set, struct error *err);

/* Returns i if `typed` is name_at(i). Otherwise sets `err` and returns -1. NULL ends the names. */
int choose_name(const char *typed, const char *(*name_at)(int index), const char *what,
                struct error *err);
/*
 * Does choose_name for the first name of a comma-separated list, and advances `*list`. After the
 * last name, `*list` is NULL.
 */
int choose_next_name(const char **list, const char *(*name_at)(int index), const char *what,
                     struct error *err);

/* Prints the command's help, and returns the exit code. */
int command_print_help(const struct command *command, FILE *out);
/* Adds the part of the help between the options and the examples. */
void command_add_more_help(const struct command *command, struct buffer *out);
/* Prints the error unless `ok`, and returns the exit code. */
int conclude(bool ok, const struct error *err);
/* Prints the error with a pointer to the help, and returns the exit code. */
int usage_error(const struct arguments *arguments, const struct error *err);

/* Prints one line on standard error. Secrets are redacted and control characters escaped. */
void say(const char *format, ...) PRINTF_LIKE(1);

#endif
