/*
 * The list has the calls that start work, wait for work, or can take long. For each launch,
 * frameworks also make several calls that only read or set a variable. Recording such a call would
 * cost more than the call itself.
 */
#include "collectors/cuda/inside/roles.h"

/*
 * Names leave out the prefix "cuda" or "cu". A final `*` matches any ending, including the variants
 * that later releases add. The first match wins.
 */
static const struct {
    enum role role;
    const char *names;
} list[] = {
    {ROLE_STARTS_CAPTURE, "ProfilerStart"},
    {ROLE_STOPS_CAPTURE, "ProfilerStop"},
    {ROLE_RESETS, "DeviceReset"},
    {ROLE_WAITS_FOR_DEVICE, "DeviceSynchronize ThreadSynchronize CtxSynchronize "
                            "ExecutionCtxSynchronize"},
    {ROLE_WAITS_FOR_STREAM, "StreamSynchronize"},
    {ROLE_WAITS_FOR_EVENT, "EventSynchronize"},
    {ROLE_WAITS_IN_STREAM, "StreamWaitEvent"},
    {ROLE_POLLS, "EventQuery StreamQuery"},
    {ROLE_MAKES_GRAPH, "GraphCreate GraphInstantiate* StreamBeginCapture*"},
    {ROLE_MAKES_CONDITION, "GraphConditionalHandleCreate"},
    {ROLE_BLOCKS, "Memcpy MemcpyAsync Memcpy2D Memcpy3D MemcpyPeer MemcpyToSymbol MemcpyFromSymbol "
                  "MemcpyHtoD MemcpyDtoH MemcpyDtoHAsync Malloc MemAlloc Free MemFree FreeHost "
                  "MemFreeHost HostAlloc MemHostAlloc MallocHost"},
    /* Launches, copies and memsets. */
    {ROLE_PLAIN, "Launch* Memcpy* Memset* MemPrefetch* MemDiscard* MemBatch* StreamAddCallback"},
    /* Events, and the other ways in which streams wait. */
    {ROLE_PLAIN,
     "EventRecord* StreamWait* StreamWrite* StreamBatchMemOp CtxRecordEvent CtxWaitEvent "
     "GreenCtxRecordEvent GreenCtxWaitEvent WaitExternalSemaphoresAsync "
     "SignalExternalSemaphoresAsync"},
    /* Memory. */
    {ROLE_PLAIN, "Malloc* Free* MemAlloc* MemFree* HostRegister HostUnregister MemHostRegister "
                 "MemHostUnregister MemCreate MemRelease MemMap* MemUnmap MemSetAccess MemAddress* "
                 "MemAdvise MemGetInfo MemPoolTrimTo ArrayCreate Array3DCreate ArrayDestroy "
                 "IpcOpen* IpcClose* MemImportFromShareableHandle MulticastBind* "
                 "GraphicsMapResources GraphicsUnmapResources MipmappedArrayCreate "
                 "MipmappedArrayDestroy MemPoolCreate MemPoolDestroy StreamAttachMemAsync"},
    /* Graphs. */
    {ROLE_PLAIN, "GraphLaunch GraphUpload GraphExecUpdate GraphDestroy GraphExecDestroy "
                 "GraphClone StreamEndCapture"},
    /* Code, contexts and streams. */
    {ROLE_PLAIN, "ModuleLoad* ModuleUnload ModuleGetFunction LibraryLoad* LibraryUnload FuncLoad "
                 "LinkAdd* LinkComplete InitDevice CtxCreate CtxDestroy DevicePrimaryCtxRetain "
                 "DevicePrimaryCtxReset GetDeviceProperties DeviceEnablePeerAccess "
                 "CtxEnablePeerAccess StreamCreate* StreamDestroy DevicePrimaryCtxRelease "
                 "DeviceSetLimit CtxSetLimit GreenCtxCreate GreenCtxStreamCreate LibraryGetModule"},
};

static bool is_among(const char *stem, size_t size, const char *names)
{
    for (size_t length; (length = strcspn(names, " ")) > 0; names += length + !!names[length]) {
        bool is_prefix = names[length - 1] == '*';

        if ((is_prefix ? size >= length - 1 : size == length) &&
            memcmp(names, stem, length - is_prefix) == 0)
            return true;
    }
    return false;
}

enum role role_of(enum device_api api, struct device_name name)
{
    size_t prefix = api == API_CUDA_RUNTIME ? strlen("cuda") : strlen("cu");

    for (size_t i = 0; name.size > prefix && i < sizeof list / sizeof *list; i++) {
        if (is_among(name.text + prefix, name.size - prefix, list[i].names))
            return list[i].role;
    }
    return ROLE_UNLISTED;
}
