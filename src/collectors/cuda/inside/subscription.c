#include "collectors/cuda/inside/subscription.h"

enum { MAX_DOMAINS = 16 }; /* CUPTI 13 has 6 */
enum { BY_US = 1, BY_CLIENT = 2 };

static _Atomic(CUpti_SubscriberHandle) subscriber;
static subscription_listener *our_listener;
static _Atomic uint8_t wanted[MAX_DOMAINS][MAX_CALLS];

static struct {
    atomic_bool is_subscribed;
    _Atomic(CUpti_CallbackFunc) callback;
    _Atomic(void *) data;
} client;

static bool is_known(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return (unsigned)domain < MAX_DOMAINS && id < MAX_CALLS;
}

static void CUPTIAPI dispatch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *details)
{
    unsigned listeners = is_known(domain, id) ? wanted[domain][id] : BY_CLIENT;

    (void)unused;
    if (listeners & BY_US)
        our_listener(domain, id, details);

    CUpti_CallbackFunc callback = listeners & BY_CLIENT ? client.callback : NULL;

    if (callback)
        callback(client.data, domain, id, details);
}

/*
 * Gives CUPTI `wanted[domain][id]`, and repeats if that changed meanwhile. It takes no lock, as it
 * is also called from callbacks.
 */
static CUptiResult apply(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    CUpti_SubscriberHandle handle = subscriber;
    CUptiResult result = CUPTI_SUCCESS;

    for (int applied = -1; handle && applied != (wanted[domain][id] != 0);) {
        applied = wanted[domain][id] != 0;
        result = cupti.EnableCallback((uint32_t)applied, handle, domain, id);
    }
    return result;
}

/* Returns true if this changes the setting. */
static bool mark(uint8_t listener, bool is_wanted, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    uint8_t before = is_wanted ? atomic_fetch_or(&wanted[domain][id], listener)
                               : atomic_fetch_and(&wanted[domain][id], (uint8_t)~listener);

    return (bool)(before & listener) != is_wanted;
}

void subscription_set_listener(subscription_listener *listener)
{
    our_listener = listener;
}

CUptiResult subscription_begin(void)
{
    CUpti_SubscriberHandle handle = NULL;
    CUptiResult result = cupti.Subscribe(&handle, dispatch, NULL);

    if (result != CUPTI_SUCCESS)
        return result;
    subscriber = handle;
    for (CUpti_CallbackDomain domain = 0; (unsigned)domain < MAX_DOMAINS; domain++) {
        for (CUpti_CallbackId id = 0; id < MAX_CALLS; id++) {
            if (wanted[domain][id])
                apply(domain, id);
        }
    }
    return result;
}

void subscription_end(void)
{
    CUpti_SubscriberHandle handle = atomic_exchange(&subscriber, NULL);

    if (handle)
        cupti.Unsubscribe(handle);
}

bool subscription_is_held(void)
{
    return subscriber != NULL;
}

CUptiResult subscription_want(bool is_wanted, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    mark(BY_US, is_wanted, domain, id);
    return apply(domain, id);
}

bool subscription_is_shared(void)
{
    return client.is_subscribed;
}

bool subscription_has_handle(CUpti_SubscriberHandle handle)
{
    return handle && handle == subscriber;
}

CUptiResult subscription_add_client(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                    void *data)
{
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (client.is_subscribed)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;

    CUptiResult result = subscriber ? CUPTI_SUCCESS : subscription_begin();

    if (result == CUPTI_SUCCESS) {
        client.data = data;
        client.callback = callback;
        client.is_subscribed = true;
        *handle = subscriber;
    }
    return result;
}

static void mark_domain(CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId id = 0; id < MAX_CALLS; id++)
        mark(BY_CLIENT, true, domain, id);
}

/*
 * Turns off the client's callbacks one by one. Turning off the whole domain would also stop our
 * callbacks and, before 12.6 Update 1, the activity records. Callbacks other than API calls are
 * rare, so they stay on and `dispatch` ignores them.
 */
static void forget_domain(CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId id = 0; id < MAX_CALLS; id++) {
        const char *name = NULL;

        if (mark(BY_CLIENT, false, domain, id) && id > 0 && !wanted[domain][id] &&
            (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) &&
            cupti.GetCallbackName(domain, id, &name) == CUPTI_SUCCESS)
            apply(domain, id);
    }
}

static void forget_all(void)
{
    for (CUpti_CallbackDomain domain = 0; (unsigned)domain < MAX_DOMAINS; domain++)
        forget_domain(domain);
}

void subscription_remove_client(void)
{
    client.callback = (CUpti_CallbackFunc)NULL;
    forget_all();
    client.is_subscribed = false;
}

CUptiResult subscription_enable_callback(uint32_t enables, CUpti_SubscriberHandle handle,
                                         CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (!subscription_has_handle(handle) || !is_known(domain, id))
        return cupti.EnableCallback(enables, handle, domain, id);
    if (!client.is_subscribed)
        return CUPTI_ERROR_INVALID_PARAMETER;
    mark(BY_CLIENT, enables, domain, id);
    return apply(domain, id);
}

CUptiResult subscription_enable_domain(uint32_t enables, CUpti_SubscriberHandle handle,
                                       CUpti_CallbackDomain domain)
{
    if (!subscription_has_handle(handle) || !is_known(domain, 0))
        return cupti.EnableDomain(enables, handle, domain);
    if (!client.is_subscribed)
        return CUPTI_ERROR_INVALID_PARAMETER;
    (enables ? mark_domain : forget_domain)(domain);
    return enables ? cupti.EnableDomain(enables, handle, domain) : CUPTI_SUCCESS;
}

CUptiResult subscription_enable_all(uint32_t enables, CUpti_SubscriberHandle handle)
{
    if (!subscription_has_handle(handle))
        return cupti.EnableAllDomains(enables, handle);
    if (!client.is_subscribed)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (CUpti_CallbackDomain domain = 0; (unsigned)domain < MAX_DOMAINS; domain++)
        (enables ? mark_domain : forget_domain)(domain);
    return enables ? cupti.EnableAllDomains(enables, handle) : CUPTI_SUCCESS;
}

CUptiResult subscription_get_state(uint32_t *is_enabled, CUpti_SubscriberHandle handle,
                                   CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    CUptiResult result = cupti.GetCallbackState(is_enabled, handle, domain, id);

    if (result == CUPTI_SUCCESS && subscription_has_handle(handle) && is_known(domain, id))
        *is_enabled = (wanted[domain][id] & BY_CLIENT) != 0;
    return result;
}
