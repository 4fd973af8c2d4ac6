/* Gathers the reports of a launcher's ranks into one file, and serves as their reference clock. */
#ifndef KYMOPROF_REMOTE_GATHERER_H
#define KYMOPROF_REMOTE_GATHERER_H

#include "remote/clock_exchange.h"
#include "remote/orders.h"
#include "report/write/store.h"

/* The ports are opened before the launcher starts, as it must pass their numbers to the ranks. */
struct gatherer_ports {
    struct rendezvous rendezvous;
    int listener;
    struct clock_reference clock;
};

struct gatherer_counts {
    int64_t ranks, connected; /* the ranks seen so far, and those connected now */
    int failure;              /* the errno with which the store failed */
};

struct gatherer;

bool gatherer_ports_open(struct gatherer_ports *ports, struct error *err);

/* NULL, with errno, on a failure. */
struct gatherer *gatherer_create(const struct gatherer_ports *ports, struct store *store);
/* Readable when gatherer_work has something to do. */
int gatherer_descriptor(const struct gatherer *gatherer);
struct gatherer_counts gatherer_work(struct gatherer *gatherer);
/* Sends the order to every rank, including the ranks that connect later. */
void gatherer_order(struct gatherer *gatherer, enum order order);
void gatherer_free(struct gatherer *gatherer);

#endif
