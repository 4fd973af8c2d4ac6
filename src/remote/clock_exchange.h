/*
 * Compares this host's monotonic clock with a reference on another, as NTP does: the reference read
 * its clock between our sending and our receiving, which bounds the offset from both sides.
 *
 * Arrivals are timed by the kernel, so the bound holds up while a busy job keeps us from the CPU.
 * Both ends ignore a datagram that lacks the key's signature, and an answer counts only for the
 * question that it repeats. Datagrams hold nothing but times, so they are not encrypted.
 */
#ifndef KYMOPROF_REMOTE_CLOCK_EXCHANGE_H
#define KYMOPROF_REMOTE_CLOCK_EXCHANGE_H

#include "remote/rendezvous.h"

struct clock_reading {
    int64_t own_ns, reference_ns, error_ns;
    int64_t reference; /* identifies the reference clock; never 0 */
};

struct clock_reference {
    int fd;
    uint8_t key[KEY_BYTES];
    int64_t number;
    int64_t epoch_ns; /* added to the monotonic clock, to approximate the wall clock */
};

/* Opens the socket, and stores its port in the rendezvous. False, with errno, on a failure. */
bool clock_reference_open(struct clock_reference *reference, struct rendezvous *rendezvous);
/* Answers the waiting questions. Call it when `fd` is readable. */
void clock_reference_answer(const struct clock_reference *reference);

/* To initialise, set `rendezvous` and zero the other fields. */
struct clock_asker {
    struct rendezvous rendezvous;
    int fd;           /* 0 until it is needed */
    size_t answering; /* 1 more than the index of the address that answers; 0 while unknown */
    int64_t usual_error_ns;
    int poor_readings;
};

/* Returns false if no answer came, or if the answer was unusually imprecise. */
bool clock_asker_read(struct clock_asker *asker, int patience_ms, struct clock_reading *reading);
void clock_asker_close(struct clock_asker *asker);

#endif
