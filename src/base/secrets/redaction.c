/*
 * A line is split into words as by a shell, and each word is judged without its quotes. A word may
 * be a line itself, as after `sh -c` or `ssh HOST`, so one with spaces is split again. What is
 * found at any depth is marked, the marks are carried back to the bytes of the outermost line, and
 * each run of marked bytes there is replaced.
 */
#include "base/secrets/redaction.h"

#include "base/array.h"
#include "base/secrets/clues.h"
#include "base/secrets/options.h"
#include "base/secrets/patterns.h"

/* These end a command in a nested script. In the outermost line they are plain text. */
#define OPERATORS ";|&()`\n"

/* A word that is nested more deeply is removed unread, which keeps the time linear. */
enum { MAX_DEPTH = 8 };

/* Where a byte of a word was in its line. */
struct origin {
    size_t offset; /* in the line; for an escaped byte, the offset of its backslash */
    char quote;    /* the quote that was open, or 0 */
    bool is_escaped;
};

struct word {
    struct buffer bytes;
    ARRAY(struct origin) origins;
    ARRAY(bool) marks;
};

static bool is_off;

void redaction_turn_off(void)
{
    is_off = true;
}

bool redaction_is_off(void)
{
    return is_off;
}

bool redaction_may_change(struct slice line)
{
    return !is_off && has_clue_of_secret(line);
}

/* Whether a backslash escapes the next character. Other backslashes may be in a Windows path. */
static bool is_escape(struct slice line, size_t at, char quote, bool is_in_path)
{
    if (line.bytes[at] != '\\' || quote == '\'')
        return false;
    return is_one_of(byte_at(line, at + 1), quote        ? "\"\\"
                                            : is_in_path ? "\"'"
                                                         : "\"'\\ " OPERATORS);
}

/* A shell joins a line that ends in a backslash to the next. */
static bool is_continuation(struct slice line, size_t at)
{
    return line.bytes[at] == '\\' && byte_at(line, at + 1) == '\n';
}

/* Reads one word from `*at` on, without its quotes. Returns false if memory runs out. */
static bool read_word(struct slice line, size_t *at, const char *separators, struct word *word)
{
    bool is_in_path = false;
    char quote = 0;

    word->bytes.size = word->origins.count = 0;
    for (; *at < line.size && (quote || !is_one_of(line.bytes[*at], separators)); ++*at) {
        char c = line.bytes[*at];

        if (quote ? c == quote : c == '\'' || c == '"') {
            quote = (char)(quote ? 0 : c);
            continue;
        }
        if (!quote && is_continuation(line, *at)) {
            ++*at;
            continue;
        }

        struct origin origin = {*at, quote, is_escape(line, *at, quote, is_in_path)};

        is_in_path |= c == '\\' && !quote && !origin.is_escaped;
        *at += origin.is_escaped;
        buffer_add(&word->bytes, line.bytes + *at, 1);
        if (!ARRAY_PUSH(&word->origins, origin))
            return false;
    }
    if (word->bytes.failed || !ARRAY_RESERVE(&word->marks, word->bytes.size + 1))
        return false;
    memset(word->marks.items, false, word->bytes.size);
    return true;
}

static void mark_between(const struct marked_text *line, struct origin first, struct origin last)
{
    memset(line->is_secret + first.offset, true, last.offset + last.is_escaped + 1 - first.offset);
}

/* Copies a word's marks to its line, also marking any balanced quotes inside a secret. */
static void carry_marks_back(const struct word *word, const struct marked_text *line)
{
    const struct origin *origins = word->origins.items;

    for (size_t first = 0, size = word->origins.count; first < size; first++) {
        size_t last = first;

        if (!word->marks.items[first])
            continue;
        for (size_t i = first; i < size && word->marks.items[i]; i++)
            last = origins[i].quote == origins[first].quote ? i : last;
        mark_between(line, origins[first], origins[last]);
        first = last;
    }
}

static bool mark_line(const struct marked_text *line, int depth);

/* Marks one word. A quoted word with spaces is then split again, as a line of its own. */
static bool mark_word(struct command_state *state, const struct marked_text *word, bool was_quoted,
                      int depth)
{
    bool is_script = options_mark_word(state, word);
    bool has_parts = before_any(word->text, WHITESPACE).size < word->text.size;

    /* Don't treat a script as one word: in `PASSWORD=x ./run`, only x is the password. */
    if (!is_script || !has_parts || !was_quoted)
        patterns_mark_word(word);
    if (!has_parts || !was_quoted)
        return true;
    if (depth < MAX_DEPTH)
        return mark_line(word, depth + 1);
    mark_secret(word, word->text);
    return true;
}

static bool mark_line(const struct marked_text *line, int depth)
{
    const char *separators = depth > 0 ? WHITESPACE OPERATORS : WHITESPACE;
    struct command_state state = {0};
    struct word word = {0};
    bool ok = true;

    patterns_mark_line(line);
    for (size_t at = 0; ok && at < line->text.size;) {
        size_t start = at;

        if (is_continuation(line->text, at)) {
            at += 2;
            continue;
        }
        if (is_one_of(line->text.bytes[at], separators)) {
            if (is_one_of(line->text.bytes[at++], OPERATORS))
                state = (struct command_state){0};
            continue;
        }
        ok = read_word(line->text, &at, separators, &word) &&
             mark_word(&state,
                       &(struct marked_text){{buffer_text(&word.bytes), word.bytes.size},
                                             word.marks.items,
                                             line->is_prose},
                       word.bytes.size < at - start, depth);
        if (ok)
            carry_marks_back(&word, line);
    }
    buffer_free(&word.bytes);
    free(word.origins.items);
    free(word.marks.items);
    return ok;
}

static void add_without_secrets(struct buffer *out, struct slice line, bool is_prose)
{
    if (!redaction_may_change(line)) {
        buffer_add(out, line.bytes, line.size);
        return;
    }

    struct marked_text marked = {line, calloc(line.size + 1, sizeof(bool)), is_prose};

    if (!marked.is_secret || !mark_line(&marked, 0))
        out->failed = true;
    for (size_t start = 0, end = 0; !out->failed && start < line.size; start = end) {
        while (end < line.size && marked.is_secret[end] == marked.is_secret[start])
            end++;
        if (marked.is_secret[start])
            buffer_add_text(out, REDACTED);
        else
            buffer_add(out, line.bytes + start, end - start);
    }
    free(marked.is_secret);
}

void redaction_add_line(struct buffer *out, struct slice line)
{
    add_without_secrets(out, line, false);
}

void redaction_add_message(struct buffer *out, struct slice message)
{
    add_without_secrets(out, message, true);
}
