/*
 * opencl_launches BATCHES SIZE: launches batches of empty kernels, and waits for each batch. Prints
 * the mean nanoseconds for a launch, the wait included.
 */
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static cl_command_queue queue;
static cl_kernel kernel;

static void check(cl_int result)
{
    if (result == CL_SUCCESS)
        return;
    fprintf(stderr, "opencl_launches: OpenCL error %d\n", result);
    exit(1);
}

static void prepare(void)
{
    const char *source = "kernel void empty(void) {}";
    cl_platform_id platform;
    cl_device_id device;

    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "empty", NULL);
}

static void run_batch(long size)
{
    const size_t one = 1;

    for (long i = 0; i < size; i++)
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
    check(clFinish(queue));
}

int main(int argc, char **argv)
{
    long batches = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long size = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

    if (batches <= 0 || size <= 0) {
        fputs("usage: opencl_launches BATCHES SIZE\n", stderr);
        return 2;
    }
    prepare();
    run_batch(size); /* the first launch compiles the kernel */

    double start_ns = now_ns();

    for (long i = 0; i < batches; i++)
        run_batch(size);
    printf("%.1f\n", (now_ns() - start_ns) / (double)(batches * size));
    return 0;
}
