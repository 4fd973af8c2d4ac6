#include "base/words.h"

#include "base/text.h"

#define SPACES " \t\n"

void words_add(struct words *words, const char *word)
{
    char *copy = strdup(word);

    if (!copy || !ARRAY_RESERVE(&words->all, words->all.count + 2)) {
        free(copy);
        words->failed = true;
        return;
    }
    words->all.items[words->all.count++] = copy;
    words->all.items[words->all.count] = NULL;
}

void words_add_all(struct words *words, char *const *list)
{
    for (; list && *list; list++)
        words_add(words, *list);
}

/* Copies one word without its quotes. Returns the word's end, or NULL if a quote is unclosed. */
static const char *read_word(const char *next, struct buffer *word)
{
    int quote = 0;

    for (; *next && (quote || !strchr(SPACES, *next)); next++) {
        if (quote ? *next == quote : *next == '\'' || *next == '"') {
            quote = quote ? 0 : *next;
            continue;
        }
        if (*next == '\\' && !strchr(PATH_SEPARATORS, '\\') && next[1] &&
            (!quote || (quote == '"' && strchr("\"\\$`", next[1]))))
            next++;
        buffer_add(word, next, 1);
    }
    return quote ? NULL : next;
}

bool words_add_split(struct words *words, const char *line)
{
    struct buffer word = {0};

    while (line && *(line += strspn(line, SPACES))) {
        word.size = 0;
        line = read_word(line, &word);
        words_add(words, buffer_text(&word));
    }
    words->failed |= word.failed;
    buffer_free(&word);
    return line != NULL;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->all.count; i++)
        free(words->all.items[i]);
    free(words->all.items);
    *words = (struct words){0};
}
