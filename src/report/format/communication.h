/*
 * Tells from their names which kernels and ranges are communication between ranks or devices, and
 * which of those are collectives. MPI calls don't need this: their rows have the columns `api` and
 * `collective`.
 */
#ifndef KYMOPROF_REPORT_FORMAT_COMMUNICATION_H
#define KYMOPROF_REPORT_FORMAT_COMMUNICATION_H

#include <stdbool.h>

/* The domain of the ranges in which an Ascend timeline lists whole collectives. */
#define DOMAIN_HCCL "hccl"

enum communication_form {
    COMMUNICATION_NONE,
    /* One step of an operation, such as its start or a notification. Steps may overlap. */
    COMMUNICATION_STEP,
    /* A send, a receive, or any other operation that cannot be matched across ranks. */
    COMMUNICATION_POINT_TO_POINT,
    /* An operation that every rank runs, in the same order, such as an all-reduce. */
    COMMUNICATION_COLLECTIVE,
    /* A collective, such as a broadcast, that a rank may leave before the last rank arrives. */
    COMMUNICATION_ROOTED_COLLECTIVE,
};

struct communication {
    enum communication_form form;
    bool is_nccl; /* also for RCCL, AMD's port of NCCL */
};

/* `name` may be mangled. `type` is Ascend's task type or XLA's category. Either may be NULL. */
struct communication communication_of_kernel(const char *name, const char *type);
/* `is_on_device` says that the range's process stands for a device. */
struct communication communication_of_range(const char *name, const char *domain,
                                            bool is_on_device);
/* Whether a thread that is blocked within this function waits for another rank. */
bool communication_waits_in(const char *function);

#endif
