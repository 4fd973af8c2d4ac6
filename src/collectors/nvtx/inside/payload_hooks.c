/*
 * The hooks of NVTX's payload extension. They share their ranges with the core hooks: NCCL, for
 * example, pushes with attributes and pops with a payload.
 */
#include "collectors/nvtx/inside/args.h"
#include "collectors/nvtx/inside/schemas.h"

static void mark_payloads(const struct nvtx_name *domain, const struct nvtx_payload *payloads,
                          size_t count)
{
    emit_with_payloads(RECORD_MARK, domain, 0, payloads, count);
}

static int push_payloads(const struct nvtx_name *domain, const struct nvtx_payload *payloads,
                         size_t count)
{
    emit_with_payloads(RECORD_PUSH, domain, 0, payloads, count);
    return NVTX_NO_TRACKING;
}

static int pop_payloads(const struct nvtx_name *domain, const struct nvtx_payload *payloads,
                        size_t count)
{
    emit_with_payloads(RECORD_POP, domain, 0, payloads, count);
    return NVTX_NO_TRACKING;
}

static uint64_t start_payloads(const struct nvtx_name *domain, const struct nvtx_payload *payloads,
                               size_t count)
{
    uint64_t id = ring_new_id();

    emit_with_payloads(RECORD_START, domain, id, payloads, count);
    return id;
}

static void end_payloads(const struct nvtx_name *domain, uint64_t id,
                         const struct nvtx_payload *payloads, size_t count)
{
    emit_with_payloads(RECORD_END, domain, id, payloads, count);
}

/* Programs skip their annotations unless this is true. */
static uint8_t domain_is_enabled(const struct nvtx_name *domain)
{
    (void)domain;
    return 1;
}

static void submit_event(const struct nvtx_name *domain, const struct nvtx_payload *payloads,
                         size_t count)
{
    (void)domain, (void)payloads, (void)count;
    emit(RECORD_DEFERRED, NULL, 1, no_message);
}

static void submit_batch(const struct nvtx_name *domain, const struct nvtx_batch *batch)
{
    const struct schema *schema = batch ? schemas_find(domain, batch->type) : NULL;

    emit(RECORD_DEFERRED, NULL, schema && schema->size > 0 ? batch->size / schema->size : 1,
         no_message);
}

static const nvtx_function hooks[NVTX_PAYLOAD_SLOTS] = {
    [NVTX_REGISTER_SCHEMA] = (nvtx_function)schemas_add,
    [NVTX_REGISTER_ENUM] = (nvtx_function)schemas_add_enum,
    [NVTX_PAYLOAD_MARK] = (nvtx_function)mark_payloads,
    [NVTX_PAYLOAD_PUSH] = (nvtx_function)push_payloads,
    [NVTX_PAYLOAD_POP] = (nvtx_function)pop_payloads,
    [NVTX_PAYLOAD_START] = (nvtx_function)start_payloads,
    [NVTX_PAYLOAD_END] = (nvtx_function)end_payloads,
    [NVTX_DOMAIN_IS_ENABLED] = (nvtx_function)domain_is_enabled,
    [NVTX_SUBMIT_EVENT] = (nvtx_function)submit_event,
    [NVTX_SUBMIT_BATCH] = (nvtx_function)submit_batch,
};

/* NVTX makes a no-op of each function that we don't set, so other extensions need no hooks. */
int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension)
{
    if (!extension || extension->size < sizeof *extension || !agent_start())
        return 0;
    if (extension->module != NVTX_EXTENSION_PAYLOAD || extension->segment_count == 0 ||
        extension->compatibility >> 8 != NVTX_PAYLOAD_MAJOR_VERSION)
        return 1;
    schemas_learn_types(extension->types);
    for (size_t i = 0; i < NVTX_PAYLOAD_SLOTS && i < extension->segments->slot_count; i++) {
        if (hooks[i])
            extension->segments->slots[i] = hooks[i];
    }
    return 1;
}
