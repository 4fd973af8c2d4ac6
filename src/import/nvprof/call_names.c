#include <inttypes.h>

#include "import/cupti/cupti.h"

/* CUPTI's ids for common calls. An id never changes its meaning. */
/* clang-format off */
static const char *const runtime_calls[] = {
    [1] = "DriverGetVersion", [2] = "RuntimeGetVersion", [3] = "GetDeviceCount",
    [4] = "GetDeviceProperties", [7] = "CreateChannelDesc", [8] = "ConfigureCall",
    [9] = "SetupArgument", [10] = "GetLastError", [11] = "PeekAtLastError", [12] = "GetErrorString",
    [13] = "Launch", [14] = "FuncSetCacheConfig", [15] = "FuncGetAttributes", [16] = "SetDevice",
    [17] = "GetDevice", [19] = "SetDeviceFlags", [20] = "Malloc", [21] = "MallocPitch",
    [22] = "Free", [23] = "MallocArray", [24] = "FreeArray", [25] = "MallocHost", [26] = "FreeHost",
    [27] = "HostAlloc", [28] = "HostGetDevicePointer", [30] = "MemGetInfo", [31] = "Memcpy",
    [32] = "Memcpy2D", [33] = "MemcpyToArray", [39] = "MemcpyToSymbol", [40] = "MemcpyFromSymbol",
    [41] = "MemcpyAsync", [44] = "Memcpy2DAsync", [47] = "MemcpyToSymbolAsync",
    [48] = "MemcpyFromSymbolAsync", [49] = "Memset", [50] = "Memset2D", [51] = "MemsetAsync",
    [52] = "Memset2DAsync", [53] = "GetSymbolAddress", [55] = "BindTexture", [58] = "UnbindTexture",
    [123] = "ThreadExit", [126] = "ThreadSynchronize", [129] = "StreamCreate",
    [130] = "StreamDestroy", [131] = "StreamSynchronize", [132] = "StreamQuery",
    [133] = "EventCreate", [134] = "EventCreateWithFlags", [135] = "EventRecord",
    [136] = "EventDestroy", [137] = "EventSynchronize", [138] = "EventQuery",
    [139] = "EventElapsedTime", [140] = "Malloc3D", [141] = "Malloc3DArray", [144] = "Memcpy3D",
    [145] = "Memcpy3DAsync", [147] = "StreamWaitEvent", [151] = "PointerGetAttributes",
    [152] = "HostRegister", [153] = "HostUnregister", [154] = "DeviceCanAccessPeer",
    [155] = "DeviceEnablePeerAccess", [156] = "DeviceDisablePeerAccess", [160] = "MemcpyPeer",
    [161] = "MemcpyPeerAsync", [164] = "DeviceReset", [165] = "DeviceSynchronize",
    [166] = "DeviceGetLimit", [167] = "DeviceSetLimit", [169] = "DeviceSetCacheConfig",
    [171] = "ProfilerStart", [172] = "ProfilerStop", [173] = "DeviceGetByPCIBusId",
    [174] = "DeviceGetPCIBusId", [178] = "IpcGetMemHandle", [179] = "IpcOpenMemHandle",
    [180] = "IpcCloseMemHandle", [185] = "CreateTextureObject", [186] = "DestroyTextureObject",
    [197] = "StreamAddCallback", [198] = "StreamCreateWithFlags", [200] = "DeviceGetAttribute",
    [201] = "StreamDestroy", [202] = "StreamCreateWithPriority", [203] = "StreamGetPriority",
    [204] = "StreamGetFlags", [205] = "DeviceGetStreamPriorityRange", [206] = "MallocManaged",
    [207] = "OccupancyMaxActiveBlocksPerMultiprocessor", [208] = "StreamAttachMemAsync",
    [210] = "OccupancyMaxActiveBlocksPerMultiprocessor", [211] = "LaunchKernel",
    [214] = "LaunchKernel", [251] = "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    [252] = "MemPrefetchAsync", [254] = "MemAdvise", [269] = "LaunchCooperativeKernel",
    [272] = "LaunchCooperativeKernelMultiDevice", [273] = "FuncSetAttribute",
    [284] = "LaunchHostFunc", [310] = "GraphInstantiate", [311] = "GraphLaunch",
    [315] = "StreamBeginCapture", [317] = "StreamIsCapturing", [319] = "StreamEndCapture",
    [324] = "StreamGetCaptureInfo", [373] = "MallocAsync", [375] = "FreeAsync",
    [409] = "StreamGetCaptureInfo", [430] = "LaunchKernelExC", [434] = "CreateTextureObject",
    [440] = "GetDeviceProperties", [443] = "GraphInstantiate", [448] = "MemAdvise",
    [449] = "MemPrefetchAsync", [461] = "StreamGetCaptureInfo", [486] = "EventElapsedTime",
};

static const char *const driver_calls[] = {
    [1] = "Init", [2] = "DriverGetVersion", [3] = "DeviceGet", [4] = "DeviceGetCount",
    [5] = "DeviceGetName", [6] = "DeviceComputeCapability", [7] = "DeviceTotalMem",
    [9] = "DeviceGetAttribute", [10] = "CtxCreate", [11] = "CtxDestroy", [14] = "CtxPushCurrent",
    [15] = "CtxPopCurrent", [16] = "CtxGetDevice", [17] = "CtxSynchronize", [18] = "ModuleLoad",
    [19] = "ModuleLoadData", [20] = "ModuleLoadDataEx", [21] = "ModuleLoadFatBinary",
    [22] = "ModuleUnload", [23] = "ModuleGetFunction", [24] = "ModuleGetGlobal",
    [27] = "MemGetInfo", [29] = "MemAlloc", [33] = "MemFree", [37] = "MemAllocHost",
    [38] = "MemFreeHost", [39] = "MemHostAlloc", [43] = "MemcpyHtoD", [45] = "MemcpyDtoH",
    [47] = "MemcpyDtoD", [60] = "MemcpyHtoDAsync", [62] = "MemcpyDtoHAsync",
    [64] = "MemcpyDtoDAsync", [71] = "MemsetD8", [75] = "MemsetD32", [85] = "FuncGetAttribute",
    [118] = "EventCreate", [119] = "EventRecord", [120] = "EventQuery", [121] = "EventSynchronize",
    [122] = "EventDestroy", [123] = "EventElapsedTime", [124] = "StreamCreate",
    [125] = "StreamQuery", [126] = "StreamSynchronize", [127] = "StreamDestroy",
    [216] = "MemsetD8Async", [220] = "MemsetD32Async", [235] = "CtxCreate",
    [241] = "ModuleGetGlobal", [242] = "MemGetInfo", [243] = "MemAlloc", [245] = "MemFree",
    [249] = "MemsetD8", [251] = "MemsetD32", [259] = "DeviceTotalMem", [271] = "MemHostAlloc",
    [276] = "MemcpyHtoD", [277] = "MemcpyHtoDAsync", [278] = "MemcpyDtoH",
    [279] = "MemcpyDtoHAsync", [280] = "MemcpyDtoD", [281] = "MemcpyDtoDAsync",
    [294] = "MemAllocHost", [295] = "StreamWaitEvent", [303] = "CtxSetCurrent",
    [304] = "CtxGetCurrent", [306] = "MemcpyAsync", [307] = "LaunchKernel",
    [310] = "PointerGetAttribute", [312] = "DeviceCanAccessPeer", [313] = "CtxEnablePeerAccess",
    [322] = "CtxDestroy", [323] = "CtxPushCurrent", [324] = "CtxPopCurrent", [325] = "EventDestroy",
    [326] = "StreamDestroy", [332] = "DeviceGetPCIBusId", [371] = "MemAllocManaged",
    [386] = "DevicePrimaryCtxRetain", [387] = "DevicePrimaryCtxRelease",
    [388] = "DevicePrimaryCtxSetFlags", [392] = "DevicePrimaryCtxGetState", [442] = "LaunchKernel",
    [482] = "DeviceGetUuid", [532] = "DeviceGetLuid", [544] = "DevicePrimaryCtxRelease",
    [546] = "DevicePrimaryCtxSetFlags", [645] = "CtxCreate", [647] = "DeviceGetUuid",
    [673] = "ModuleGetLoadingMode", [757] = "CtxCreate", [780] = "EventElapsedTime",
    [795] = "CtxGetDevice", [800] = "CtxSynchronize",
};
/* clang-format on */

void nvprof_add_call_name(struct buffer *out, bool is_driver, int64_t number)
{
    size_t count = is_driver ? COUNT_OF(driver_calls) : COUNT_OF(runtime_calls);
    const char *name =
        (uint64_t)number < count ? (is_driver ? driver_calls : runtime_calls)[number] : NULL;

    if (name)
        buffer_printf(out, "%s%s", is_driver ? "cu" : "cuda", name);
    else
        buffer_printf(out, "%s call %" PRId64, is_driver ? "driver" : "runtime", number);
}
