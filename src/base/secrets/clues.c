/*
 * Every redaction rule needs a clue somewhere in the text: an option, an @, a token's prefix, or
 * one of the stems below. Clues are found in one pass that ignores case. It skips quotes too, as a
 * shell reads pass"word" as password. A backslash could hide a stem likewise, so it counts as a
 * clue itself.
 *
 * A new rule may need a new stem. A test checks that this filter hides no word of the rules.
 */
#include "base/secrets/clues.h"

#include <assert.h>
#include <pthread.h>

#include "base/array.h"
#include "base/secrets/patterns.h"

static const char stems[] = "auth bearer cookie cred identified jwt key mnemonic otp pass pat psk "
                            "pw rendezvous secret sig token user login "
                            "sqlplus sqlldr expdp impdp rman /p: :// eyJ";

enum { MAX_CLUES = 128, BUCKET_COUNT = 1 << 12, CASE_BIT = 0x20 };

/* A clue matches if the last eight bytes read, packed by shift_in, equal `window` under `mask`. */
static struct clue {
    uint64_t window, mask;
    uint8_t next; /* the index of the next clue in the same bucket; 0 for none */
} clues[MAX_CLUES];
static uint8_t buckets[BUCKET_COUNT];

static uint64_t shift_in(uint64_t window, char c)
{
    return window << 8 | (uint8_t)(c | CASE_BIT);
}

/* The shortest clue has two bytes, so only the last two choose the bucket. */
static uint8_t *bucket_of(uint64_t window)
{
    return &buckets[(uint16_t)window * 0x9e3779b1u >> 20];
}

static void index_clues(void)
{
    const char *const lists[] = {stems, COMMON_TOKEN_PREFIXES, DISTINCT_TOKEN_PREFIXES};
    uint8_t count = 0;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct slice rest = slice_of(lists[i]), word; (word = slice_take_word(&rest)).size;) {
            struct clue *clue = &clues[++count];

            assert(count < MAX_CLUES);
            for (size_t k = 0; k < word.size; k++)
                *clue =
                    (struct clue){shift_in(clue->window, word.bytes[k]), clue->mask << 8 | 0xff};
            clue->next = *bucket_of(clue->window);
            *bucket_of(clue->window) = count;
        }
    }
}

/* Looks for a dash that starts an option. The dashes in "-1" and "all-reduce" don't count. */
static bool has_option(struct slice text)
{
    for (const char *dash = text.bytes, *end = dash + text.size;
         (dash = memchr(dash, '-', (size_t)(end - dash))); dash++) {
        size_t at = (size_t)(dash - text.bytes);

        if (!is_name_character(byte_at(text, at - 1)) && !is_digit(byte_at(text, at + 1)))
            return true;
    }
    return false;
}

bool has_clue_of_secret(struct slice text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t window = 0;

    if (text.size == 0)
        return false;
    pthread_once(&once, index_clues);
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == '"' || text.bytes[i] == '\'')
            continue;
        window = shift_in(window, text.bytes[i]);
        for (uint8_t next = *bucket_of(window); next; next = clues[next].next) {
            if ((window & clues[next].mask) == clues[next].window)
                return true;
        }
    }
    return memchr(text.bytes, '@', text.size) || memchr(text.bytes, '\\', text.size) ||
           has_option(text);
}
