/*
 * How a rank and the gatherer prove to each other that they have the job's key, without sending it,
 * and agree on the keys of one connection.
 *
 *   gatherer: public key      rank: public key, proof      gatherer: proof
 *
 * Each side makes an X25519 key pair for the connection, and a proof signs both public keys with
 * the job's key. The session keys come from the pairs, and not from the job's key, because a
 * launcher may send that to its nodes in the clear: to have overheard it is not enough to read a
 * report. All that follows the proofs is encrypted, as remote/cipher.h tells.
 */
#ifndef KYMOPROF_REMOTE_HANDSHAKE_H
#define KYMOPROF_REMOTE_HANDSHAKE_H

#include "remote/cipher.h"
#include "remote/rendezvous.h"

/* Open MPI passes a variable on to other nodes only if its name begins with OMPI_. */
#define RENDEZVOUS_VARIABLE "OMPI_KYMOPROF_RENDEZVOUS"

struct public_key {
    uint8_t bytes[crypto_kx_PUBLICKEYBYTES];
};

struct rank_greeting {
    struct public_key key;
    struct signature proof;
};

/* One side's key pair. */
struct handshake {
    struct public_key own;
    uint8_t secret[crypto_kx_SECRETKEYBYTES];
};

/* Returns false and sets errno if the system gives no random bytes. */
bool handshake_begin(struct handshake *handshake);
/* For the gatherer: sets the `proof` to send. Returns false if the rank lacks the job's key. */
bool handshake_accept(struct handshake *handshake, const struct rendezvous *rendezvous,
                      const struct rank_greeting *greeting, struct signature *proof,
                      struct session_keys *keys);
/* For a rank: makes the greeting and the proof to expect. False if `theirs` is not a valid key. */
bool handshake_greet(struct handshake *handshake, const struct rendezvous *rendezvous,
                     struct public_key theirs, struct rank_greeting *greeting,
                     struct signature *expected, struct session_keys *keys);

/* Connects a rank to the gatherer; -1 on a failure. `rendezvous` keeps only the address used. */
int handshake_dial(struct rendezvous *rendezvous, struct session_keys *keys, struct error *err);

#endif
