/* cuda_target return|ExitProcess|crash: runs 100 kernels and a copy, and then ends in that way. */
#include <cuda_runtime_api.h>

#include "../standin/tracing.h"

int main(int argc, char **argv)
{
    static const char scale[] = "_Z5scaleIfEvPT_i";
    int64_t duration_ns = 49000;
    void *memory;

    standin_name_kernel(scale, scale);
    cudaSetDevice(0);
    cudaMalloc(&memory, 1000);
    cudaMemcpyAsync(memory, argv, 10, cudaMemcpyHostToDevice, NULL);
    for (int i = 0; i < 100; i++)
        cudaLaunchKernel(scale, (dim3){64, 2, 1}, (dim3){128, 1, 1}, (void *[]){&duration_ns}, 0,
                         NULL);
    cudaDeviceSynchronize();
    if (strcmp(argv[argc - 1], "ExitProcess") == 0)
        ExitProcess(0);
    if (strcmp(argv[argc - 1], "crash") == 0) {
        Sleep(700);
        TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION);
    }
    return 0;
}
