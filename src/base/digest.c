#include "base/digest.h"

#include <assert.h>
#include <string.h>

#include "base/cursor.h"

/* SHA-1 as in FIPS 180-4. libiberty's is under the GPL, which would then bind the whole program. */

enum { BLOCK_BYTES = 64, LENGTH_BYTES = 8, STATE_WORDS = DIGEST_BYTES / 4, ROUNDS = 80 };

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t mix(size_t round, uint32_t b, uint32_t c, uint32_t d)
{
    switch (round / 20) {
    case 0:
        return ((b & c) | (~b & d)) + 0x5a827999;
    case 1:
        return (b ^ c ^ d) + 0x6ed9eba1;
    case 2:
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    default:
        return (b ^ c ^ d) + 0xca62c1d6;
    }
}

static void add_block(uint32_t state[STATE_WORDS], const uint8_t *block)
{
    uint32_t w[ROUNDS] = {0}, a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];

    for (size_t i = 0; i < BLOCK_BYTES; i++)
        w[i / 4] = w[i / 4] << 8 | block[i];
    for (size_t i = 0; i < ROUNDS; i++) {
        if (i >= BLOCK_BYTES / 4)
            w[i] = rotate_left(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);

        uint32_t next = rotate_left(a, 5) + mix(i, b, c, d) + e + w[i];

        e = d;
        d = c;
        c = rotate_left(b, 30);
        b = a;
        a = next;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
}

struct digest digest_of(const void *bytes, size_t size)
{
    uint32_t state[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    const uint8_t *in = bytes;
    uint8_t tail[2 * BLOCK_BYTES] = {0};
    size_t rest = size % BLOCK_BYTES;
    size_t tail_size = rest < BLOCK_BYTES - LENGTH_BYTES ? BLOCK_BYTES : sizeof tail;
    struct digest digest;

    for (size_t at = 0; at < size - rest; at += BLOCK_BYTES)
        add_block(state, in + at);
    if (rest > 0)
        memcpy(tail, in + size - rest, rest);
    tail[rest] = 0x80;
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        tail[tail_size - 1 - i] = (uint8_t)((uint64_t)size * 8 >> 8 * i);
    for (size_t at = 0; at < tail_size; at += BLOCK_BYTES)
        add_block(state, tail + at);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        digest.bytes[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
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
