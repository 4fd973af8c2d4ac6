/*
 * The one parser of command lines. Our own commands have GNU's syntax: --name VALUE, --name=VALUE,
 * and letters that combine, as in -fo NAME or -oNAME. A command with a dialect differs as follows,
 * because scripts written for the vendors' tools rely on it:
 *
 *   - A name or a letter may have one dash or two, and a letter may be followed by =VALUE.
 *   - A value can be joined only to the first letter of a word.
 *   - A flag is never taken as the value of the flag before it.
 *   - A value is checked against the option's choices, and a repeated option is a warning.
 *
 * getopt_long is not used: it accepts abbreviations, keeps global state, and can't list the flags
 * that a dialect knows but does not support.
 */
#include <assert.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/secrets/redaction.h"
#include "base/text.h"
#include "command/dialect.h"

struct parser {
    struct arguments *arguments;
    const struct dialect *dialect; /* or NULL */
    char **next;                   /* the first word not yet read */
    struct error *err;
};

/* One flag of the command line. If it is unknown, both `option` and `unsupported` are NULL. */
struct flag {
    const struct option *option;
    const struct unsupported_flag *unsupported;
    struct slice typed; /* with its dashes */
    const char *value;  /* or NULL */
};

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1];
}

/* Returns the name in a flag: the text after its dashes and before any equals sign. */
static struct slice name_in(const char *word)
{
    word += MIN(strspn(word, "-"), 2);
    return (struct slice){word, strcspn(word, "=")};
}

/* Finds a flag by its long name or its letter. */
static struct flag look_up(const struct parser *parser, struct slice name)
{
    const struct dialect *dialect = parser->dialect;

    for (size_t i = 0; dialect && dialect->aliases && dialect->aliases[i][0]; i++)
        name = slice_is(name, dialect->aliases[i][0]) ? slice_of(dialect->aliases[i][1]) : name;
    for (const struct option *option = parser->arguments->command->options; option->name;
         option++) {
        if (option_is_in_mode(option, parser->arguments->verb) &&
            (name.size == 1 ? name.bytes[0] == option->letter : slice_is(name, option->name)))
            return (struct flag){.option = option};
    }
    for (size_t i = 0; dialect && dialect->unsupported[i].names; i++) {
        if (word_is_among(name, dialect->unsupported[i].names, ' '))
            return (struct flag){.unsupported = &dialect->unsupported[i]};
    }
    return (struct flag){0};
}

static bool is_known(struct flag flag)
{
    return flag.option || flag.unsupported;
}

static bool takes_value(struct flag flag)
{
    return flag.option ? flag.option->value != NULL
                       : flag.unsupported && flag.unsupported->arity == TAKES_VALUE;
}

static bool refuse_unknown(const struct parser *parser, struct slice typed)
{
    const struct command *command = parser->arguments->command;
    const char *verb = parser->arguments->verb;
    char name[MAX_TYPED_NAME_BYTES];
    struct suggestion suggestion = {.typed = name};

    snprintf(name, sizeof name, "%.*s", SLICE_SHOWN(name_in(typed.bytes)));
    if (!parser->dialect)
        suggestion_offer(&suggestion, "help");
    for (const struct option *option = command->options; option->help; option++) {
        if (option_is_in_mode(option, verb))
            suggestion_offer(&suggestion, option->name);
    }
    if (parser->dialect)
        error_set(parser->err, "%s%s%s has no flag %.*s here", command->name, verb ? " " : "",
                  verb ? verb : "", SLICE_SHOWN(typed));
    else
        error_set(parser->err, "%s has no option %.*s", command->name, (int)typed.size,
                  typed.bytes);
    return suggestion.best &&
           error_append(parser->err, "; did you mean %s%s?",
                        dialect_dashes(parser->dialect, strlen(suggestion.best)), suggestion.best);
}

static bool take_next_word(struct parser *parser, struct flag *flag)
{
    const char *word = *parser->next, *form = flag->option ? flag->option->value : "VALUE";

    /* "-1" and "-,." begin with a dash, but are values. */
    if (word && (!parser->dialect || !is_flag(word) || is_digit(word[1]) || word[1] == ',')) {
        flag->value = *parser->next++;
        return true;
    }
    if (!parser->dialect && flag->option)
        return error_set(parser->err, "--%s needs a value: --%s %s", flag->option->name,
                         flag->option->name, form);
    return error_set(parser->err, "the %s is missing after %.*s; write %.*s %s%s%s",
                     strcmp(form, "FILE") == 0 ? "file name" : "value", SLICE_SHOWN(flag->typed),
                     SLICE_SHOWN(flag->typed), form, word ? " before " : "", word ? word : "");
}

/* Checks a value by the dialect's rules. If it names a choice, `*text` gets our spelling. */
static bool check_value(struct parser *parser, struct flag flag, struct slice *text)
{
    const struct option *option = flag.option;
    size_t index = (size_t)(option - parser->arguments->command->options);
    struct buffer *earlier = &parser->arguments->values[index];

    if (text->size == 0)
        return error_set(parser->err, "the value of %.*s is empty; is a variable unset?",
                         SLICE_SHOWN(flag.typed));
    if (strchr(option->value, '|') &&
        (*text = dialect_find_choice(flag.value, option->value)).size == 0)
        return error_set(parser->err, "%.*s takes %s, not '%s'", SLICE_SHOWN(flag.typed),
                         option->value, flag.value);
    if (!parser->arguments->given[index] || option_takes_list(option) ||
        slice_is(*text, buffer_text(earlier)))
        return true;
    if (word_is_among(slice_of(option->name), parser->dialect->taken_once, ' '))
        return flag_unsupported_as_typed(
            flag.typed, flag.value, CHANGES_MEANING,
            "the flag has another value already; run the command once for each", parser->err);
    return flag_unsupported_as_typed(flag.typed, buffer_text(earlier), HARMLESS,
                                     "the flag is given again", parser->err);
}

/* Returns false if memory ran out. */
static bool store(struct arguments *arguments, const struct option *option, struct slice text)
{
    size_t index = (size_t)(option - arguments->command->options);

    assert(index < MAX_OPTIONS);

    struct buffer *value = &arguments->values[index];

    if (arguments->given[index] && option_takes_list(option))
        buffer_add_text(value, ",");
    else
        value->size = 0;
    arguments->given[index] = true;
    buffer_add(value, text.bytes, text.size);
    return !value->failed;
}

static bool read_flag(struct parser *parser, struct flag flag)
{
    if (!takes_value(flag) && flag.value)
        return error_set(parser->err, "%.*s takes no value", SLICE_SHOWN(flag.typed));
    if (takes_value(flag) && !flag.value && !take_next_word(parser, &flag))
        return false;
    if (!flag.option)
        return (flag.value && dialect_find_choice(flag.value, flag.unsupported->usual).size > 0) ||
               flag_unsupported_as_typed(flag.typed, flag.value, flag.unsupported->verdict,
                                         flag.unsupported->reason, parser->err);

    struct slice text = slice_of(flag.value ? flag.value : "");

    if (parser->dialect && flag.option->value && !check_value(parser, flag, &text))
        return false;
    return store(parser->arguments, flag.option, text) || error_no_memory(parser->err);
}

/* Whether a word is a group of one-letter flags, as in -fo NAME or -oNAME. */
static bool is_letters(const struct parser *parser, const char *word)
{
    if (parser->dialect && parser->dialect->has_single_dashes)
        return false;
    for (size_t i = 1; word[i]; i++) {
        struct flag flag = look_up(parser, (struct slice){word + i, 1});

        if (!is_known(flag))
            return false;
        /* In a dialect, only the first letter may have a joined value, so that typos fail. */
        if (takes_value(flag))
            return !parser->dialect || i == 1 || !word[i + 1];
    }
    return true;
}

static bool read_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        struct flag flag = look_up(parser, (struct slice){letters, 1});
        const char typed[] = {'-', *letters};

        flag.typed = (struct slice){typed, sizeof typed};
        flag.value = takes_value(flag) && letters[1] ? letters + 1 : NULL;
        if (!read_flag(parser, flag))
            return false;
        if (flag.value)
            break;
    }
    return true;
}

static bool read_word(struct parser *parser, const char *word)
{
    struct slice name = name_in(word);
    const char *end = name.bytes + name.size;
    struct flag flag = look_up(parser, name);
    bool is_long_name = is_known(flag) && name.size > 1;

    flag.typed = slice_between(word, end);
    flag.value = *end ? end + 1 : NULL;
    if (parser->dialect ? is_known(flag) : is_long_name && word[1] == '-')
        return read_flag(parser, flag);
    /* Refuse a long name with one dash, or "-output" would be read as "-o utput". */
    if (!is_long_name && is_letters(parser, word))
        return read_letters(parser, word + 1);
    return refuse_unknown(parser, flag.typed);
}

/* Notes a request for the help or the version, unless the command has a flag of that name. */
static bool read_built_in(struct parser *parser, const char *word)
{
    struct arguments *arguments = parser->arguments;

    if (!parser->dialect) {
        arguments->wants_help = word_is_among(slice_of(word), "-h --help", ' ');
    } else if (!is_known(look_up(parser, name_in(word)))) {
        arguments->wants_help = word_is_among(name_in(word), "h help", ' ');
        arguments->wants_version = word_is_among(name_in(word), "v V version", ' ');
    }
    return arguments->wants_help || arguments->wants_version;
}

/* Guesses the mode before reading the flags, as a usage error's exit code depends on the mode. */
static void guess_mode(struct parser *parser)
{
    struct arguments *arguments = parser->arguments;

    if (parser->dialect->verbs) {
        if (word_is_among(slice_of(*parser->next), parser->dialect->verbs, ' '))
            arguments->verb = *parser->next++;
        arguments->runs_a_program = arguments->verb && strcmp(arguments->verb, PROFILE) == 0;
    }
    for (char **word = parser->next; *word && strcmp(*word, "--") != 0; word++) {
        if (is_flag(*word) && word_is_among(name_in(*word), parser->dialect->reading_flags, ' '))
            arguments->runs_a_program = false;
    }
}

static bool check_operands(const struct arguments *arguments, struct error *err)
{
    const struct command *command = arguments->command;

    if (arguments->operand_count < command->min_operands)
        return error_set(err, "%s needs %s", command->name, command->operands);
    if (!command->runs_a_program && arguments->operand_count > command->max_operands)
        return error_set(err, "%s did not expect '%s'; quote an argument that has spaces",
                         command->name, arguments->operands[command->max_operands]);
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, char **words,
                     struct error *err)
{
    struct parser parser = {arguments, command->dialect, words, err};
    bool options_ended = false;

    arguments_init(arguments, command);
    arguments->operands = words;
    if (command->dialect)
        guess_mode(&parser);
    while (*parser.next) {
        char *word = *parser.next++;
        bool is_sql_comment = !command->dialect && text_starts_with(word, "-- ");

        if (options_ended || !is_flag(word) || is_sql_comment) {
            words[arguments->operand_count++] = word;
            options_ended |= arguments->verb ? arguments->runs_a_program : command->runs_a_program;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (read_built_in(&parser, word)) {
            return true;
        } else if (!read_word(&parser, word)) {
            return false;
        }
    }
    words[arguments->operand_count] = NULL;
    return check_operands(arguments, err);
}

void arguments_init(struct arguments *arguments, const struct command *command)
{
    *arguments = (struct arguments){.command = command, .runs_a_program = command->runs_a_program};
}

bool arguments_set(struct arguments *arguments, const char *name, const char *value)
{
    struct flag flag = look_up(&(struct parser){arguments}, slice_of(name));

    assert(flag.option);
    return store(arguments, flag.option, slice_of(value ? value : ""));
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < MAX_OPTIONS; i++)
        buffer_free(&arguments->values[i]);
}

const char *argument_text(struct arguments *arguments, const char *name)
{
    const struct option *options = arguments->command->options;
    bool exists = false;

    /* Search all options, as several of a dialect's modes may have an option of this name. */
    for (size_t i = 0; options[i].name; i++) {
        if (strcmp(options[i].name, name) != 0)
            continue;
        if (arguments->given[i])
            return buffer_text(&arguments->values[i]);
        exists = true;
    }
    assert(exists);
    (void)exists;
    return NULL;
}

void arguments_heed_keep_secrets(struct arguments *arguments)
{
    if (argument_text(arguments, "keep-secrets"))
        redaction_turn_off();
}

bool argument_integer(struct arguments *arguments, const char *name, int64_t lowest,
                      int64_t highest, int64_t *value, struct error *err)
{
    const char *text = argument_text(arguments, name);

    if (!text || (text_to_integer(text, value) && *value >= lowest && *value <= highest))
        return true;
    return error_set(err, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                     name, lowest, highest, text);
}

bool argument_duration(struct arguments *arguments, const char *name, int64_t *value,
                       struct error *err)
{
    const char *text = argument_text(arguments, name);

    return !text || text_to_duration(text, value) ||
           error_set(err,
                     "--%s takes seconds, such as 1.5, or a time such as 200ms or 2h, not '%s'",
                     name, text);
}

bool argument_bits(struct arguments *arguments, const char *name, const char *(*name_at)(int index),
                   const char *what, unsigned *set, struct error *err)
{
    const char *list = argument_text(arguments, name);

    for (*set = list ? 0 : *set; list;) {
        int index = choose_next_name(&list, name_at, what, err);

        if (index < 0)
            return false;
        *set |= 1u << index;
    }
    return true;
}
