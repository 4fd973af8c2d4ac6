/*
 * The "client" is the program's own profiler: torch.profiler, XLA's profiler, Proton or another.
 *
 * CUPTI has one set of activity kinds, one clock and one pair of buffer callbacks. We therefore
 * intercept the client's calls. Before the first call that changes any of those, we pause our
 * tracing and restore CUPTI's settings. We resume once the client has disabled all kinds, has all
 * its buffers back, and has been quiet for a tick.
 *
 * Our buffer callbacks stay registered throughout, and forward the client's buffers. They tell us
 * when the client has all its records, and keep each side from getting the other's memory.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_CLIENT_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_CLIENT_H

#include "collectors/cuda/inside/library.h"
#include "collectors/cuda/inside/lock.h"

/* Hold this lock to turn tracing on or off, and to call the functions below. */
extern HIDDEN struct lock client_lock;

/* Redirects the client's CUPTI calls to our hooks. Returns false if the system forbids that. */
bool client_intercept(void);
/* Starts us out paused. Use it if the client was already tracing when CUDA loaded the agent. */
void client_assume_running(void);
/* Call it at each tick of a pause. Returns true once tracing may resume. */
bool client_has_finished(void);
/* Starts our tracing, or resumes it after a pause. */
bool client_start_tracing(void);

#endif
