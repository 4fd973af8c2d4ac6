/* Hashes that are the same on every machine, and proofs of knowing a key. */
#ifndef KYMOPROF_BASE_DIGEST_H
#define KYMOPROF_BASE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DIGEST_BYTES = 20,
    KEY_BYTES = 16,
    MAX_SIGNED_BYTES = 64,
};

struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

/* SHA-1, which tells files apart but is no defence against a forger. */
struct digest digest_of(const void *bytes, size_t size);
/* HMAC-SHA-1, which is one. `size` is at most MAX_SIGNED_BYTES. */
struct digest digest_sign(const uint8_t key[KEY_BYTES], const void *bytes, size_t size);
/* Takes the same time wherever they differ. */
bool digest_equals(struct digest a, struct digest b);
/* Its first 63 bits. */
int64_t digest_number(struct digest digest);

#endif
