/*
 * Keeps one pointer for each thread. TLS won't do: a library that is opened late takes static TLS
 * away from the target, and dynamic TLS allocates.
 */
#ifndef KYMOPROF_AGENT_THREAD_KEY_H
#define KYMOPROF_AGENT_THREAD_KEY_H

#include <stdbool.h>

/* Only the first call runs `function`. Other calls wait until it has returned. */
void thread_key_once(void (*function)(void));
bool thread_key_is_safe(void);
/* `at_end` is called as a thread ends, if the thread's value is not NULL. */
bool thread_key_create(void (*at_end)(void *value), void (*in_forked_child)(void));
void *thread_key_get(void);
bool thread_key_set(void *value);

#endif
