#include "base/case_fold.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "base/utf8.h"

enum { FINAL_SIGMA = 0x3c2, SIGMA = 0x3c3 };

/* The C.UTF-8 locale, which knows all cases. If the system lacks it, only ASCII is folded. */
static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static uint32_t fold_letter(uint32_t letter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_unicode);
    if (letter == FINAL_SIGMA)
        return SIGMA;
    return unicode ? (uint32_t)towlower_l(letter, unicode) : letter;
}

const char *case_fold(struct buffer *out, const char *text)
{
    out->size = 0;
    while (*text) {
        uint32_t letter;
        size_t size = utf8_decode(text, &letter);
        char bytes[4] = {*text >= 'A' && *text <= 'Z' ? (char)(*text - 'A' + 'a') : *text};

        buffer_add(out, bytes, size > 1 ? utf8_encode(fold_letter(letter), bytes) : 1);
        text += size ? size : 1;
    }
    return buffer_text(out);
}
