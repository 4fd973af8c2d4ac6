/*
 * CUPTI allows one subscriber for callbacks. We subscribe, and give the program's own profiler the
 * same handle. Each side then gets only the callbacks that it asked for.
 */
#ifndef KYMOPROF_COLLECTORS_CUDA_INSIDE_SUBSCRIPTION_H
#define KYMOPROF_COLLECTORS_CUDA_INSIDE_SUBSCRIPTION_H

#include "collectors/cuda/inside/library.h"

typedef void subscription_listener(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void *details);

void subscription_set_listener(subscription_listener *listener);
/* Subscribes, and turns on the callbacks that we want. */
CUptiResult subscription_begin(void);
/* Must not be called while the program's profiler shares the subscription. */
void subscription_end(void);
bool subscription_is_held(void);
/* Turns one of our callbacks on or off. If we are not subscribed, it applies once we subscribe. */
CUptiResult subscription_want(bool is_wanted, CUpti_CallbackDomain domain, CUpti_CallbackId id);

/* The functions below serve the program's calls. They forward unknown handles to CUPTI. */
bool subscription_is_shared(void);
bool subscription_has_handle(CUpti_SubscriberHandle handle);
CUptiResult subscription_add_client(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                    void *data);
void subscription_remove_client(void);
CUptiResult CUPTIAPI subscription_enable_callback(uint32_t enables, CUpti_SubscriberHandle handle,
                                                  CUpti_CallbackDomain domain, CUpti_CallbackId id);
CUptiResult CUPTIAPI subscription_enable_domain(uint32_t enables, CUpti_SubscriberHandle handle,
                                                CUpti_CallbackDomain domain);
CUptiResult CUPTIAPI subscription_enable_all(uint32_t enables, CUpti_SubscriberHandle handle);
CUptiResult CUPTIAPI subscription_get_state(uint32_t *is_enabled, CUpti_SubscriberHandle handle,
                                            CUpti_CallbackDomain domain, CUpti_CallbackId id);

#endif
