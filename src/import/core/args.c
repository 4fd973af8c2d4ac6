#include "import/core/args.h"

#include "base/decimal.h"

void import_number_arg(struct importer *importer, struct slice key, struct slice text)
{
    struct arg arg = {.key = key, .type = ARG_TEXT, .text = text};
    bool is_negative = text.size > 0 && text.bytes[0] == '-';

    /* A whole number beyond 64 bits stays text, as a real number would lose its last digits. */
    if (decimal_integer(text, &arg.integer))
        arg.type = arg.integer == 0 || (arg.integer < 0) == is_negative ? ARG_INTEGER : ARG_TEXT;
    else if (!slice_is_digits(slice_from(text, is_negative)) && decimal_real(text, &arg.real))
        arg.type = ARG_REAL;
    arg_list_add(&importer->args, &arg);
}

/* Removes the line breaks of an indented array, and the indentation after each. */
static struct slice on_one_line(struct slice text, struct buffer *scratch)
{
    if (slice_line_size(text) == text.size)
        return text;
    for (scratch->size = 0; text.size > 0;) {
        struct slice line = slice_trim(slice_take_line(&text));

        buffer_add(scratch, line.bytes, line.size);
    }
    return (struct slice){scratch->bytes, scratch->size};
}

static void add_value(struct importer *importer, struct slice key, struct json_value value)
{
    if (value.type == JSON_NUMBER)
        import_number_arg(importer, key, value.text);
    else if (value.type == JSON_WORD && slice_is(value.text, "null"))
        arg_list_add(&importer->args, &(struct arg){.key = key});
    else
        arg_list_add_text(&importer->args, key,
                          value.type >= JSON_ARRAY ? on_one_line(value.text, &importer->arg_text)
                                                   : json_text(value, &importer->arg_text));
}

/* Adds a value under the key in `importer->arg_key`. The parser's depth limit bounds recursion. */
static void flatten(struct importer *importer, struct json_value value)
{
    struct buffer *key = &importer->arg_key;
    size_t own_size = key->size;
    struct json_value member;
    struct slice name;
    bool has_members = false;

    if (!import_count_work(importer, own_size + value.text.size))
        return;
    for (struct json walk = json_enter(value);
         value.type == JSON_OBJECT && json_member(&walk, &name, &member); has_members = true) {
        name = json_key_text(name, &importer->arg_text);
        buffer_add_text(key, ".");
        buffer_add(key, name.bytes, name.size);
        flatten(importer, member);
        key->size = own_size;
    }
    if (!has_members)
        add_value(importer, (struct slice){key->bytes, key->size}, value);
}

void import_json_arg(struct importer *importer, struct slice key, struct json_value value)
{
    if (value.type != JSON_OBJECT) {
        add_value(importer, key, value);
        return;
    }
    importer->arg_key.size = 0;
    buffer_add(&importer->arg_key, key.bytes, key.size);
    flatten(importer, value);
}
