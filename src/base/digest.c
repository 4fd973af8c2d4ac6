#include "base/digest.h"

#include <assert.h>
#include <string.h>

#include "base/cursor.h"

/* libiberty has it, but installs no header for it. */
void *sha1_buffer(const char *buffer, size_t size, void *result);

enum { BLOCK_BYTES = 64 };

struct digest digest_of(const void *bytes, size_t size)
{
    uint32_t words[DIGEST_BYTES / 4];
    struct digest digest;

    sha1_buffer(bytes, size, words);
    memcpy(digest.bytes, words, sizeof words);
    return digest;
}

static struct digest digest_after_key(const uint8_t key[KEY_BYTES], uint8_t padding,
                                      const void *bytes, size_t size)
{
    uint8_t text[BLOCK_BYTES + MAX_SIGNED_BYTES];

    assert(size <= MAX_SIGNED_BYTES);
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        text[i] = (uint8_t)(padding ^ (i < KEY_BYTES ? key[i] : 0));
    memcpy(text + BLOCK_BYTES, bytes, size);
    return digest_of(text, BLOCK_BYTES + size);
}

struct digest digest_sign(const uint8_t key[KEY_BYTES], const void *bytes, size_t size)
{
    struct digest inner = digest_after_key(key, 0x36, bytes, size);

    return digest_after_key(key, 0x5c, inner.bytes, sizeof inner.bytes);
}

bool digest_equals(struct digest a, struct digest b)
{
    unsigned differences = 0;

    for (size_t i = 0; i < DIGEST_BYTES; i++)
        differences |= (unsigned)(a.bytes[i] ^ b.bytes[i]);
    return differences == 0;
}

int64_t digest_number(struct digest digest)
{
    struct cursor in = cursor_over(digest.bytes, sizeof digest.bytes);

    return (int64_t)(cursor_unsigned(&in, 8) >> 1);
}
