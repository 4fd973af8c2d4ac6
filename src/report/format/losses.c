#include "report/format/losses.h"

#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "report/format/schema.h"

static const char *const effect_names[] = {"minor", "events", "blind_spot", "recording"};

const char *loss_effect_name(enum loss_effect effect)
{
    return effect_names[effect];
}

enum loss_effect loss_effect_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(effect_names); i++) {
        if (strcmp(name, effect_names[i]) == 0)
            return (enum loss_effect)i;
    }
    return LOSS_EVENTS;
}

static const char *next_mark(const char *text)
{
    return text + strcspn(text, "{|}");
}

void loss_word(char sentence[MAX_LOSS_SENTENCE_BYTES], const char *wording, int64_t count)
{
    for (const char *open = wording; count != VALUE_NULL && (open = strchr(open, '{')); open++) {
        const char *bar = next_mark(open + 1), *close = *bar == '|' ? next_mark(bar + 1) : "";

        if (*close != '}')
            continue;

        const char *phrase = (count == 1 ? open : bar) + 1;
        int size = (int)(next_mark(phrase) - phrase);

        snprintf(sentence, MAX_LOSS_SENTENCE_BYTES, "%.*s%s%s%.*s%s", (int)(open - wording),
                 wording, text_count(count).text, size ? " " : "", size, phrase, close + 1);
        return;
    }
    snprintf(sentence, MAX_LOSS_SENTENCE_BYTES, "%s", wording);
}
