/* Orders to a running recording, from `kymoprof control` or from the receiver of its report. */
#ifndef KYMOPROF_REMOTE_ORDERS_H
#define KYMOPROF_REMOTE_ORDERS_H

#include "base/error.h"

/* Each travels as one byte. */
enum order {
    ORDER_START = '+',
    ORDER_STOP = '-',
    ORDER_END_AT_LIMIT = '!',
};

struct order_taker {
    void (*obey)(void *context, enum order order);
    void *context;
};

/* Opens an abstract socket named after the pid, for our user and root only. -1 on a failure. */
int orders_listen(int pid);
/* Call these two when the descriptor is readable. orders_read returns false at end of file. */
void orders_answer(int listener, struct order_taker taker);
bool orders_read(int fd, struct order_taker taker);
void orders_write(int fd, enum order order);

/* Gives an order and waits until it is obeyed. `pid` is the recording or any process under it. */
bool orders_give(int pid, enum order order, struct error *err);

#endif
