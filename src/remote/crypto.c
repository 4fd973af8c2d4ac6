#include "remote/crypto.h"

#include <pthread.h>
#include <sodium.h>

#include "base/cursor.h"
#include "os/file.h"

_Static_assert(KEY_BYTES == crypto_auth_KEYBYTES && SIGNATURE_BYTES == crypto_auth_BYTES,
               "crypto.h spells out the library's sizes");

/*
 * Replaces libsodium's generator, which waits for /dev/random on a kernel without getrandom, and
 * aborts if there is no /dev. This function can't report a failure, so keys must come from
 * file_random_bytes instead. libsodium calls it only for a stream's nonce, and any nonce is safe
 * because each stream has its own key.
 */
static void fill_randomly(void *bytes, size_t size)
{
    if (!file_random_bytes(bytes, size))
        sodium_memzero(bytes, size);
}

static uint32_t random_word(void)
{
    uint32_t word;

    fill_randomly(&word, sizeof word);
    return word;
}

static const char *generator_name(void)
{
    return "kymoprof";
}

static void start_library(void)
{
    static randombytes_implementation generator = {
        .implementation_name = generator_name, .random = random_word, .buf = fill_randomly};

    randombytes_set_implementation(&generator);

    /* sodium_init fails only if its mutex does, and the library then uses its portable code. */
    int result = sodium_init();

    (void)result;
}

void crypto_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_library);
}

int64_t crypto_fingerprint(const void *bytes, size_t size)
{
    uint8_t hash[crypto_generichash_BYTES];
    struct cursor in = cursor_over(hash, sizeof hash);

    crypto_start();
    crypto_generichash(hash, sizeof hash, bytes, size, NULL, 0);
    return (int64_t)(cursor_unsigned(&in, 8) >> 1);
}

struct signature crypto_signature(const uint8_t key[KEY_BYTES], const void *bytes, size_t size)
{
    struct signature signature;

    crypto_start();
    crypto_auth(signature.bytes, bytes, size, key);
    return signature;
}

bool crypto_signatures_match(struct signature a, struct signature b)
{
    return sodium_memcmp(a.bytes, b.bytes, SIGNATURE_BYTES) == 0;
}
