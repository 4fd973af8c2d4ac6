/* The functions that NVTX calls in place of its own empty ones. */
#include "collectors/nvtx/inside/args.h"

static ALWAYS_INLINE struct message own_message(const struct nvtx_attributes *attributes)
{
    if (!attributes->message)
        return no_message;

    switch (attributes->message_type) {
    case NVTX_MESSAGE_NARROW:
        return narrow(attributes->message);
    case NVTX_MESSAGE_WIDE:
        return wide(attributes->message);
    case NVTX_MESSAGE_REGISTERED:
        return registered(attributes->message);
    default:
        return no_message;
    }
}

/* Most events have only a name, and take the inline path. */
static ALWAYS_INLINE void begin(enum nvtx_record_kind kind, const struct nvtx_name *domain,
                                uint64_t id, const struct nvtx_attributes *attributes)
{
    struct message name = attributes ? own_message(attributes) : no_message;

    if (attributes && (attributes->category | attributes->color_type | attributes->payload_type))
        emit_with_attributes(kind, domain, id, name, attributes);
    else
        emit(kind, domain, id, name);
}

static void domain_mark(const struct nvtx_name *domain, const struct nvtx_attributes *attributes)
{
    begin(RECORD_MARK, domain, 0, attributes);
}

static uint64_t domain_start(const struct nvtx_name *domain,
                             const struct nvtx_attributes *attributes)
{
    uint64_t id = ring_new_id();

    begin(RECORD_START, domain, id, attributes);
    return id;
}

static void domain_end(const struct nvtx_name *domain, uint64_t id)
{
    emit(RECORD_END, domain, id, no_message);
}

static int domain_push(const struct nvtx_name *domain, const struct nvtx_attributes *attributes)
{
    begin(RECORD_PUSH, domain, 0, attributes);
    return NVTX_NO_TRACKING;
}

static ALWAYS_INLINE int domain_pop(const struct nvtx_name *domain)
{
    emit(RECORD_POP, domain, 0, no_message);
    return NVTX_NO_TRACKING;
}

static void mark_attributes(const struct nvtx_attributes *attributes)
{
    domain_mark(NULL, attributes);
}

static uint64_t start_attributes(const struct nvtx_attributes *attributes)
{
    return domain_start(NULL, attributes);
}

static void end(uint64_t id)
{
    domain_end(NULL, id);
}

static int push_attributes(const struct nvtx_attributes *attributes)
{
    return domain_push(NULL, attributes);
}

static int pop(void)
{
    return domain_pop(NULL);
}

/* Defines the hooks that take a text, for one of NVTX's two forms: narrow or wide. */
#define TEXT_HOOKS(form, character, register_name)                                                 \
    static void mark_##form(const character *text)                                                 \
    {                                                                                              \
        emit(RECORD_MARK, NULL, 0, form(text));                                                    \
    }                                                                                              \
                                                                                                   \
    static uint64_t start_##form(const character *text)                                            \
    {                                                                                              \
        uint64_t id = ring_new_id();                                                               \
                                                                                                   \
        emit(RECORD_START, NULL, id, form(text));                                                  \
        return id;                                                                                 \
    }                                                                                              \
                                                                                                   \
    static int push_##form(const character *text)                                                  \
    {                                                                                              \
        emit(RECORD_PUSH, NULL, 0, form(text));                                                    \
        return NVTX_NO_TRACKING;                                                                   \
    }                                                                                              \
                                                                                                   \
    static void name_thread_##form(uint32_t tid, const character *text)                            \
    {                                                                                              \
        emit(RECORD_THREAD_NAME, NULL, tid, form(text));                                           \
    }                                                                                              \
                                                                                                   \
    static const struct nvtx_name *register_##form(const struct nvtx_name *domain,                 \
                                                   const character *text)                          \
    {                                                                                              \
        (void)domain;                                                                              \
        return register_name(text);                                                                \
    }                                                                                              \
                                                                                                   \
    static void domain_name_category_##form(const struct nvtx_name *domain, uint32_t category,     \
                                            const character *text)                                 \
    {                                                                                              \
        args_name_category(domain, category, register_name(text));                                 \
    }                                                                                              \
                                                                                                   \
    static void name_category_##form(uint32_t category, const character *text)                     \
    {                                                                                              \
        domain_name_category_##form(NULL, category, text);                                         \
    }

TEXT_HOOKS(narrow, char, nvtx_name_register)
TEXT_HOOKS(wide, wchar_t, nvtx_name_register_wide)

static const nvtx_function core_hooks[NVTX_CORE_SLOTS] = {
    [NVTX_MARK_EX] = (nvtx_function)mark_attributes,
    [NVTX_MARK_A] = (nvtx_function)mark_narrow,
    [NVTX_MARK_W] = (nvtx_function)mark_wide,
    [NVTX_START_EX] = (nvtx_function)start_attributes,
    [NVTX_START_A] = (nvtx_function)start_narrow,
    [NVTX_START_W] = (nvtx_function)start_wide,
    [NVTX_END] = (nvtx_function)end,
    [NVTX_PUSH_EX] = (nvtx_function)push_attributes,
    [NVTX_PUSH_A] = (nvtx_function)push_narrow,
    [NVTX_PUSH_W] = (nvtx_function)push_wide,
    [NVTX_POP] = (nvtx_function)pop,
    [NVTX_NAME_CATEGORY_A] = (nvtx_function)name_category_narrow,
    [NVTX_NAME_CATEGORY_W] = (nvtx_function)name_category_wide,
    [NVTX_NAME_THREAD_A] = (nvtx_function)name_thread_narrow,
    [NVTX_NAME_THREAD_W] = (nvtx_function)name_thread_wide,
};

static const nvtx_function core2_hooks[NVTX_CORE2_SLOTS] = {
    [NVTX_DOMAIN_MARK] = (nvtx_function)domain_mark,
    [NVTX_DOMAIN_START] = (nvtx_function)domain_start,
    [NVTX_DOMAIN_END] = (nvtx_function)domain_end,
    [NVTX_DOMAIN_PUSH] = (nvtx_function)domain_push,
    [NVTX_DOMAIN_POP] = (nvtx_function)domain_pop,
    [NVTX_DOMAIN_NAME_CATEGORY_A] = (nvtx_function)domain_name_category_narrow,
    [NVTX_DOMAIN_NAME_CATEGORY_W] = (nvtx_function)domain_name_category_wide,
    [NVTX_REGISTER_STRING_A] = (nvtx_function)register_narrow,
    [NVTX_REGISTER_STRING_W] = (nvtx_function)register_wide,
    [NVTX_CREATE_DOMAIN_A] = (nvtx_function)nvtx_name_register,
    [NVTX_CREATE_DOMAIN_W] = (nvtx_function)nvtx_name_register_wide,
};

static void install(const struct nvtx_callbacks *callbacks, int module, const nvtx_function *hooks,
                    unsigned hook_count)
{
    nvtx_function **slots;
    unsigned slot_count;

    if (!callbacks->get_slots(module, &slots, &slot_count))
        return;
    for (unsigned i = 0; i < hook_count && i < slot_count; i++) {
        if (hooks[i] && slots[i])
            *slots[i] = hooks[i];
    }
}

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    const struct nvtx_callbacks *callbacks = get_export_table(NVTX_EXPORT_CALLBACKS);

    if (!callbacks || callbacks->size < sizeof *callbacks || !agent_start())
        return 0;
    install(callbacks, NVTX_MODULE_CORE, core_hooks, NVTX_CORE_SLOTS);
    install(callbacks, NVTX_MODULE_CORE2, core2_hooks, NVTX_CORE2_SLOTS);
    /* Creating the ring tells the recorder that the agent is loaded, even if no range follows. */
    ring_of_this_thread();
    return 1;
}
