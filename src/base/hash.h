/* Hashes for tables in memory. They are never stored, so they may change. */
#ifndef KYMOPROF_BASE_HASH_H
#define KYMOPROF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = first * 0x9e3779b97f4a7c15u;

    mixed = (mixed ^ (mixed >> 29) ^ second) * 0xd6e8feb86659fd93u;
    return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = size, other = 0, word = 0;
    size_t done = 0;

    if (size < sizeof word) {
        while (done < size)
            word = word << 8 | bytes[done++];
        return hash_pair(hash, word);
    }
    /* Hash two words per step, into separate hashes, so the CPU multiplies in parallel. */
    for (; size - done > 2 * sizeof word; done += 2 * sizeof word) {
        hash = hash_pair(hash, hash_word_at(bytes + done));
        other = hash_pair(other, hash_word_at(bytes + done + sizeof word));
    }
    if (done > 0)
        hash = hash_pair(hash, other);
    if (size - done > sizeof word)
        hash = hash_pair(hash, hash_word_at(bytes + done));
    return hash_pair(hash, hash_word_at(bytes + size - sizeof word));
}

#endif
