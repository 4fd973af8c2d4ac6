#include "import/read/json.h"

#include "base/decimal.h"
#include "base/utf8.h"

enum { UNICODE_ESCAPE_BYTES = 6 };

static const char escape_letters[] = "\"\\/bfnrt", escape_meanings[] = "\"\\/\b\f\n\r\t";

static bool read_word(struct json *json)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "nan", "Infinity", "inf"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = 0;

        while (words[i][size] && json->next[size] == words[i][size])
            size++;
        /*
         * A truncated word puts the error at the text's end, so the caller reads more and retries.
         */
        if (!words[i][size] || !json->next[size]) {
            json->next += size;
            return !words[i][size] || json_fail(json, "expected a value");
        }
    }
    return json_fail(json, "expected a value");
}

static inline bool read_digits(struct json *json)
{
    bool any = is_digit(*json->next);

    json->next = json_skip_digits(json->next);
    return any || json_fail(json, "expected a digit");
}

static bool read_number(struct json *json)
{
    bool ok = read_digits(json);

    if (*json->next == '.') {
        json->next++;
        ok = read_digits(json);
    }
    if (ok && (*json->next | 0x20) == 'e') {
        json->next++;
        json->next += *json->next == '-' || *json->next == '+';
        ok = read_digits(json);
    }
    return ok;
}

/* Skips an array or an object, with all that is nested in it. */
static struct json skip_container(struct json json)
{
    char brackets[JSON_MAX_DEPTH];
    size_t depth = 0;
    struct json_value scalar;
    struct slice key;

    do {
        char first = json_peek(&json);

        if (first != '{' && first != '[')
            json_value(&json, &scalar);
        else if (depth == JSON_MAX_DEPTH)
            json_fail(&json, "values are nested more than 512 deep, which is the limit");
        else
            json_open(&json, brackets[depth++] = first);
        while (depth > 0 &&
               !(brackets[depth - 1] == '{' ? json_next_key(&json, &key) : json_next(&json, ']')))
            depth--;
    } while (depth > 0);
    return json;
}

struct json json_rare_value(struct json json, struct json_value *value)
{
    const char *start = json.next;

    json.next += *start == '-';
    if (is_digit(*json.next)) {
        value->type = JSON_NUMBER;
        read_number(&json);
    } else if (*start == '{' || *start == '[') {
        value->type = *start == '{' ? JSON_OBJECT : JSON_ARRAY;
        json = skip_container(json);
    } else {
        value->type = JSON_WORD;
        read_word(&json);
    }
    value->text = slice_between(start, json.next);
    value->has_escapes = false;
    return json;
}

struct json json_enter(struct json_value container)
{
    struct json walk = {.next = container.type >= JSON_ARRAY ? container.text.bytes : ""};

    json_open(&walk, container.type == JSON_OBJECT ? '{' : '[');
    return walk;
}

bool json_element(struct json *walk, struct json_value *element)
{
    return json_next(walk, ']') && json_value(walk, element);
}

bool json_member(struct json *walk, struct slice *key, struct json_value *value)
{
    return json_next_key(walk, key) && json_value(walk, value);
}

struct json_value json_get(struct json_value object, const char *key)
{
    struct json_value value;
    struct slice name;

    for (struct json walk = json_enter(object);
         object.type == JSON_OBJECT && json_member(&walk, &name, &value);) {
        if (slice_is(name, key))
            return value;
    }
    return (struct json_value){0};
}

static bool take_code_unit(struct slice *rest, uint64_t *unit)
{
    bool found = rest->size >= UNICODE_ESCAPE_BYTES && slice_starts_with(*rest, "\\u") &&
                 hexadecimal_integer((struct slice){rest->bytes + 2, 4}, unit);

    if (found)
        *rest = slice_from(*rest, UNICODE_ESCAPE_BYTES);
    return found;
}

/* Decodes the escape at the start of `rest`, and moves past it. */
static void add_escape(struct buffer *out, struct slice *rest)
{
    const char *letter = rest->size > 1 ? strchr(escape_letters, rest->bytes[1]) : NULL;
    uint64_t point, low;
    char bytes[MAX_UTF8_BYTES];

    if (!take_code_unit(rest, &point)) {
        buffer_add(out, letter ? &escape_meanings[letter - escape_letters] : "\\", 1);
        *rest = slice_from(*rest, letter ? 2 : 1);
        return;
    }

    struct slice after = *rest;

    if (utf16_is_high_surrogate((uint32_t)point) && take_code_unit(&after, &low) &&
        utf16_is_low_surrogate((uint32_t)low)) {
        point = utf16_join_surrogates((uint32_t)point, (uint32_t)low);
        *rest = after;
    }
    /* \u0000 is replaced, as a NUL would cut the string short. */
    buffer_add(out, bytes, utf8_encode(point ? (uint32_t)point : REPLACEMENT_CHARACTER, bytes));
}

/* An invalid escape shows that a string, such as a Windows path, was written without escaping. */
static bool was_never_escaped(struct slice text)
{
    uint64_t unit;

    while ((text = slice_from(text, slice_find(text, "\\"))).size > 1) {
        if (strchr(escape_letters, text.bytes[1]))
            text = slice_from(text, 2);
        else if (!take_code_unit(&text, &unit))
            return true;
    }
    return false;
}

struct slice json_text(struct json_value value, struct buffer *scratch)
{
    struct slice rest = value.text;

    if (value.type >= JSON_ARRAY || (value.type == JSON_WORD && slice_is(rest, "null")))
        return slice_of("");
    if (!value.has_escapes || was_never_escaped(rest))
        return rest;
    for (scratch->size = 0; rest.size > 0;) {
        struct slice plain = slice_before(rest, slice_find(rest, "\\"));

        buffer_add(scratch, plain.bytes, plain.size);
        rest = slice_from(rest, plain.size);
        if (rest.size > 0)
            add_escape(scratch, &rest);
    }
    return (struct slice){buffer_text(scratch), scratch->size};
}

int64_t json_integer(struct json_value value, int64_t fallback)
{
    int64_t integer;

    if (decimal_integer(value.text, &integer) ||
        (value.type == JSON_NUMBER && decimal_scaled(value.text, 0, &integer)))
        return integer;
    return fallback;
}
