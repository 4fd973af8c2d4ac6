/*
 * One end of an encrypted connection, using libsodium's secretstream (XChaCha20-Poly1305). It works
 * on buffers, and the caller does the I/O. For one thread.
 *
 * Each direction has its own key. A stream begins with libsodium's header, and goes on in frames: a
 * size in four bytes, and a message of that size. The last message is marked. So the receiver
 * notices any change, repeat, gap or forged end.
 */
#ifndef KYMOPROF_REMOTE_CIPHER_H
#define KYMOPROF_REMOTE_CIPHER_H

#include <sodium.h>

#include "base/buffer.h"
#include "remote/crypto.h"

enum { MAX_MESSAGE_BYTES = 64 << 10 };

/* A pair of keys must serve only one connection. */
struct session_keys {
    uint8_t incoming[KEY_BYTES], outgoing[KEY_BYTES];
};

/* Free it with cipher_free. A zeroed one may be freed too. */
struct cipher {
    struct buffer unsent; /* encrypted; the caller removes what it has sent */
    bool has_ended;       /* the peer's last message has come */

    crypto_secretstream_xchacha20poly1305_state incoming, outgoing;
    uint8_t incoming_key[KEY_BYTES];
    bool has_header;
    struct buffer received; /* the received part of an incomplete frame */
};

void cipher_init(struct cipher *cipher, const struct session_keys *keys);
/* These two add to `unsent`. */
void cipher_encrypt(struct cipher *cipher, const void *bytes, size_t size);
void cipher_end(struct cipher *cipher);
/*
 * Takes the peer's next bytes, and adds the messages that they complete to `plain`. Fails with
 * EBADMSG at a forged or misplaced message, or with ENOMEM. The connection is then useless.
 */
bool cipher_decrypt(struct cipher *cipher, const void *bytes, size_t size, struct buffer *plain);
void cipher_free(struct cipher *cipher);

#endif
