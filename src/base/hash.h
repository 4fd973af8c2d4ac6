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

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = size, word;

    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_pair(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return hash_pair(hash, word);
}

#endif
