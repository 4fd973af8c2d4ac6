/* Uses NVTX's payload extension through NVIDIA's own headers, on Linux and on Windows. */
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

#include "modes.h"

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define MESSAGE FLAG(EVENT_MESSAGE)
#define PAYLOAD(schema, value) &(nvtxPayloadData_t){schema, sizeof(value), &(value)}, 1
#define SCHEMA(type, id, packing, ...)                                                             \
    add_schema(                                                                                    \
        NVTX_PAYLOAD_SCHEMA_TYPE_##type, id, packing, (nvtxPayloadSchemaEntry_t[]){__VA_ARGS__},   \
        sizeof((nvtxPayloadSchemaEntry_t[]){__VA_ARGS__}) / sizeof(nvtxPayloadSchemaEntry_t))

static nvtxDomainHandle_t domain;

static uint64_t add_schema(uint64_t type, uint64_t id, size_t packing,
                           nvtxPayloadSchemaEntry_t *entries, size_t count)
{
    nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                     (id ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0) |
                     (packing ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT : 0),
        .type = type,
        .entries = entries,
        .numEntries = count,
        .packAlign = packing,
        .schemaId = id,
    };
    uint64_t given = nvtxPayloadSchemaRegister(domain, &schema);

    /* Overwrite the schema, because a tool must not keep a pointer to the program's copy. */
    memset(entries, 0xff, count * sizeof *entries);
    return given;
}

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static void push_named(const char *name)
{
    nvtxEventAttributes_t attributes = named(name);

    nvtxDomainRangePushEx(domain, &attributes);
}

static void pair_ranges(char **arguments)
{
    /*
     * Like NCCL, choose the schema ids, use a schema of only numbers, and pass a payload to the
     * pop.
     */
    uint64_t numbers = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 3, values[2] = {1, 2};
    uint64_t text = SCHEMA(STATIC, 0, 0, {MESSAGE, TYPE(CSTRING), .arrayOrUnionDetail = 8});
    nvtxEventAttributes_t attributes = named("started");

    (void)arguments;
    SCHEMA(STATIC, numbers, 0, {0, TYPE(UINT64)}, {0, TYPE(UINT64)});
    push_named("outer");
    for (int i = 0; i < 100; i++) {
        push_named("popped with numbers");
        REQUIRE(nvtxRangePopPayload(domain, PAYLOAD(numbers, values)) == NVTX_NO_PUSH_POP_TRACKING);
    }
    REQUIRE(nvtxRangePushPayload(domain, PAYLOAD(TYPE(CSTRING), "string")) ==
            NVTX_NO_PUSH_POP_TRACKING);
    nvtxRangePushPayload(domain, NULL, 0);
    nvtxDomainRangePop(domain);
    nvtxRangePopPayload(domain, PAYLOAD(TYPE(CSTRING), "no message"));
    push_named("before");
    nvtxRangePopPayload(domain, PAYLOAD(text, "renamed"));
    nvtxRangeEndPayload(domain, nvtxDomainRangeStartEx(domain, &attributes),
                        PAYLOAD(numbers, values));
    nvtxRangeEndPayload(domain, nvtxDomainRangeStartEx(domain, &attributes),
                        PAYLOAD(text, "ended"));
    nvtxDomainRangeEnd(domain, nvtxRangeStartPayload(domain, PAYLOAD(text, "begun")));
    nvtxCounterSampleInt64(domain, 1, 1);
    if (nvtxDomainIsEnabled(domain))
        nvtxMarkPayload(domain, PAYLOAD(text, "enabled"));
    nvtxDomainRangePop(domain);
}

static void mark_static_layouts(void)
{
    nvtxPayloadEnumAttr_t colours = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                     .sizeOfEnum = 2};
    uint64_t colour = nvtxPayloadEnumRegister(domain, &colours);
    uint64_t inner = SCHEMA(STATIC, 0, 0, {0, TYPE(DOUBLE)}, {0, TYPE(CHAR)});
    struct {
        char first;
        struct {
            double number;
            char letter;
        } inner;
        uint16_t colours[5];
        nvtxStringHandle_t name;
    } nested = {.name = nvtxDomainRegisterStringA(domain, "registered")};
    struct __attribute__((packed)) {
        char first;
        uint16_t name[3];
        uint16_t after;
    } packed = {'x', {0xd55c, 0xd83d, 0xde42}, 'x'};
    struct placed {
        long skipped[3];
        const char *name;
    } placed = {.name = "pointer"};

    nvtxMarkPayload(domain,
                    PAYLOAD(SCHEMA(STATIC, 0, 0, {0, TYPE(CHAR)}, {0, inner},
                                   {FLAG(ARRAY_FIXED_SIZE), colour, .arrayOrUnionDetail = 5},
                                   {MESSAGE, TYPE(NVTX_REGISTERED_STRING_HANDLE)}),
                            nested));
    nvtxMarkPayload(domain, PAYLOAD(SCHEMA(STATIC, 0, 1, {0, TYPE(CHAR)},
                                           {MESSAGE, TYPE(CSTRING_UTF16), .arrayOrUnionDetail = 3}),
                                    packed));
    nvtxMarkPayload(domain,
                    PAYLOAD(SCHEMA(STATIC, 0, 0,
                                   {MESSAGE | FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(CSTRING),
                                    .offset = offsetof(struct placed, name)}),
                            placed));
}

static void mark_each_layout(char **arguments)
{
    struct {
        char terminated[3];
        uint32_t length;
        char name[12];
    } varying = {"ab", 7, "counted text"};
    uint64_t dynamic =
        SCHEMA(DYNAMIC, 0, 0, {FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING)}, {0, TYPE(UINT32)},
               {MESSAGE | FLAG(ARRAY_LENGTH_INDEX), TYPE(CSTRING), .arrayOrUnionDetail = 1});
    nvtxPayloadData_t attached[] = {{dynamic, sizeof varying, &varying}};
    nvtxEventAttributes_t attributes = named("overridden");

    (void)arguments;
    mark_static_layouts();
    attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    attributes.reserved0 = 1;
    attributes.payload.ullValue = (uintptr_t)attached;
    nvtxDomainMarkEx(domain, &attributes);
    nvtxMarkPayload(domain, &(nvtxPayloadData_t){TYPE(CSTRING), SIZE_MAX, "unsized"}, 1);
    nvtxMarkPayload(domain, &(nvtxPayloadData_t){TYPE(CSTRING), 5, "sized text"}, 1);

    /* A payload that is cut short, text that is no pointer, and an unknown schema. */
    nvtxMarkPayload(domain, &(nvtxPayloadData_t){dynamic, 13, &varying}, 1);
    nvtxMarkPayload(domain,
                    PAYLOAD(SCHEMA(DYNAMIC, 0, 0, {MESSAGE, TYPE(CSTRING)}), "not a pointer"));
    nvtxMarkPayload(domain, PAYLOAD(dynamic + 1000, varying));
}

static void add_attributes(void)
{
    nvtxEventAttributes_t attributes = named("numbered");

    attributes.category = 7;
    attributes.payloadType = NVTX_PAYLOAD_TYPE_INT32;
    attributes.payload.ullValue = UINT64_C(0x1234567800000000);
    attributes.payload.iValue = -5;
    nvtxDomainMarkEx(domain, &attributes);
    nvtxDomainNameCategoryA(domain, 7, "loading");
    attributes.message.ascii = "named";
    attributes.payloadType = NVTX_PAYLOAD_TYPE_FLOAT;
    attributes.payload.fValue = 0.5f;
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &attributes));
    attributes.message.ascii = "other domain";
    attributes.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
    attributes.payload.ullValue = UINT64_MAX;
    nvtxMarkEx(&attributes);
}

static void add_entries(void)
{
    static char long_text[2000];
    struct {
        int16_t rank;
        size_t bytes;
        double share;
        char unit[4];
        int hidden, array[2];
        const char *copied, *dangling, *too_long;
    } values = {-2, 4096, 0.25, "MiB", 1, {2, 3}, "text", (const char *)1, long_text};
    uint64_t schema =
        SCHEMA(STATIC, 0, 0, {0, TYPE(INT16), "rank"}, {0, TYPE(SIZE), "bytes"},
               {0, TYPE(DOUBLE), "share"}, {0, TYPE(CSTRING), "unit", .arrayOrUnionDetail = 4},
               {FLAG(HIDE), TYPE(INT), "hidden"},
               {FLAG(ARRAY_FIXED_SIZE), TYPE(INT), "array", .arrayOrUnionDetail = 2},
               {FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(CSTRING), "copied"},
               {FLAG(POINTER), TYPE(CSTRING), "dangling"},
               {FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(CSTRING), "too long"});
    nvtxEventAttributes_t attributes = named("both ends");

    memset(long_text, 'x', sizeof long_text - 1);
    attributes.colorType = NVTX_COLOR_ARGB;
    attributes.color = 0xff00ff00;
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxRangePopPayload(domain, PAYLOAD(schema, values));
}

static void add_arguments(char **arguments)
{
    nvtxEventAttributes_t attributes = named("loop");

    (void)arguments;
    add_attributes();
    add_entries();
    /* Enough for the reader's fast path, with and without arguments. */
    attributes.colorType = NVTX_COLOR_ARGB;
    for (uint32_t i = 0; i < 30000; i++) {
        attributes.color = i % 3;
        nvtxDomainRangePushEx(domain, &attributes);
        push_named("plain");
        nvtxDomainRangePop(domain);
        nvtxDomainRangePop(domain);
    }
}

static void defer_events(char **arguments)
{
    int64_t times[4] = {0};
    uint64_t schema = SCHEMA(STATIC, 0, 0, {FLAG(TIMESTAMP), TYPE(INT64)});

    (void)arguments;
    nvtxEventSubmit(domain, PAYLOAD(schema, times[0]));
    nvtxEventBatchSubmit(domain, &(nvtxEventBatch_t){schema, sizeof times, times});
}

int main(int argc, char **argv)
{
    static const struct mode modes[] = {{"pairs", pair_ranges},
                                        {"layouts", mark_each_layout},
                                        {"arguments", add_arguments},
                                        {"deferred", defer_events},
                                        {0}};

    (void)argc;
    domain = nvtxDomainCreateA("library");
    return run_mode(modes, argv);
}
