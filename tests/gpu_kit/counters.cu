/*
 * Kernels whose bytes and operations are known by arithmetic. It prints the cells, the steps, and
 * what a cell holds after one `increment`, which a replay must not repeat. The first argument of
 * each kernel is only for the stand-in, which takes it as a duration.
 */
#include <cstdio>
#include <cstdlib>

static const size_t CELLS = 1 << 27; /* ten times a large L2 cache */
static const int THREADS = 256, STEPS = 64;
static const long long STANDIN_NS = 600000;

static void check(cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    fprintf(stderr, "counters: CUDA error %d\n", (int)result);
    exit(1);
}

extern "C" __global__ void increment(long long, int *cells)
{
    cells[(size_t)blockIdx.x * THREADS + threadIdx.x]++;
}

extern "C" __global__ void multiply_add(long long, float *cells, float factor)
{
    float value = factor * (float)threadIdx.x;

    for (int i = 0; i < STEPS; i++)
        value = fmaf(value, factor, factor);
    cells[(size_t)blockIdx.x * THREADS + threadIdx.x] = value;
}

/* A collective by its name. */
extern "C" __global__ void nccl_by_name(long long, int *cells)
{
    cells[1] = 0;
}

int main()
{
    int *cells, first = -1;

    check(cudaFree(nullptr));
    check(cudaMalloc(&cells, CELLS * sizeof *cells));
    check(cudaMemsetAsync(cells, 0, CELLS * sizeof *cells));
    nccl_by_name<<<1, 1>>>(STANDIN_NS, cells);
    increment<<<CELLS / THREADS, THREADS>>>(STANDIN_NS, cells);
    check(cudaMemcpyAsync(&first, cells, sizeof first, cudaMemcpyDeviceToHost));
    check(cudaDeviceSynchronize());
    multiply_add<<<CELLS / THREADS, THREADS>>>(STANDIN_NS, (float *)cells, 0.5f);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    printf("%zu %d %d\n", CELLS, STEPS, first);
    return 0;
}
