/*
 * How a rank and the gatherer prove to each other that they have the key, without sending it.
 *
 *   gatherer: challenge      rank: challenge, proof      gatherer: proof
 *
 * The rank then sends its report, and the gatherer orders. Neither is encrypted.
 */
#ifndef KYMOPROF_REMOTE_HANDSHAKE_H
#define KYMOPROF_REMOTE_HANDSHAKE_H

#include "remote/rendezvous.h"

/* Open MPI passes on to other nodes only the variables that begin like this. */
#define RENDEZVOUS_VARIABLE "OMPI_KYMOPROF_RENDEZVOUS"

struct challenge {
    uint8_t bytes[KEY_BYTES];
};

struct rank_greeting {
    struct challenge challenge;
    struct digest proof;
};

enum prover { PROVER_RANK, PROVER_GATHERER };

struct digest handshake_proof(const struct rendezvous *rendezvous, enum prover prover,
                              struct challenge of_gatherer, struct challenge of_rank);

/* For a rank: a connection to the gatherer, or -1. It keeps only the address that worked. */
int handshake_dial(struct rendezvous *rendezvous, struct error *err);
/* Says that the report has ended, and waits to hear that all of it arrived. False with errno. */
bool handshake_part(int fd);

#endif
