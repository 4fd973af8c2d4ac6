/*
 * Simulates waves on a pond with OpenCL. Every tenth step copies the whole pond to the host, to
 * find the highest wave. The device is idle meanwhile, which gives the profiler something to find.
 */
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ranges.h"

enum {
    SIDE = 1024,
    CELLS = SIDE * SIDE,
    STEPS = 100,
    SWEEPS_PER_STEP = 4,
};

static const char *source =
    "kernel void accelerate(global const float *height, global float *speed) {\n"
    "    int side = get_global_size(0), x = get_global_id(0), y = get_global_id(1);\n"
    "    int i = y * side + x;\n"
    "    if (x > 0 && y > 0 && x < side - 1 && y < side - 1)\n"
    "        speed[i] += (height[i - 1] + height[i + 1] + height[i - side] + height[i + side]) / 4\n"
    "                    - height[i];\n"
    "}\n"
    "kernel void advance(global float *height, global const float *speed) {\n"
    "    int i = get_global_id(1) * get_global_size(0) + get_global_id(0);\n"
    "    height[i] += speed[i];\n"
    "}\n";

struct pond {
    cl_command_queue queue;
    cl_mem height, speed;
    cl_kernel kernels[2];
};

static float surface[CELLS];
static cl_int error;

static void check(cl_int result, const char *step)
{
    if (result == CL_SUCCESS)
        return;
    fprintf(stderr, "waves: cannot %s (OpenCL error %d)\n", step, result);
    exit(1);
}

static cl_device_id find_device(void)
{
    cl_platform_id platforms[8];
    cl_device_id device = NULL;
    cl_uint count = 0;

    clGetPlatformIDs(8, platforms, &count);
    for (cl_uint i = 0; !device && i < count && i < 8; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    check(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "find a device; install pocl-opencl-icd");
    return device;
}

static struct pond make_pond(void)
{
    cl_device_id device = find_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);

    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the kernels");

    struct pond pond = {
        .queue = clCreateCommandQueue(context, device, 0, &error),
        .height = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof surface, NULL, &error),
        .speed = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof surface, NULL, &error),
        .kernels = {clCreateKernel(program, "accelerate", &error),
                    clCreateKernel(program, "advance", &error)},
    };

    for (int i = 0; i < 2; i++) {
        check(clSetKernelArg(pond.kernels[i], 0, sizeof(cl_mem), &pond.height), "set an argument");
        check(clSetKernelArg(pond.kernels[i], 1, sizeof(cl_mem), &pond.speed), "set an argument");
    }
    return pond;
}

static void drop_stone(const struct pond *pond)
{
    const float still = 0;

    for (int i = 0; i < CELLS; i++) {
        int x = i % SIDE - SIDE / 2, y = i / SIDE - SIDE / 2;

        surface[i] = expf((float)(x * x + y * y) / -200);
    }
    check(clEnqueueWriteBuffer(pond->queue, pond->height, CL_TRUE, 0, sizeof surface, surface, 0,
                               NULL, NULL),
          "fill the pond");
    check(clEnqueueFillBuffer(pond->queue, pond->speed, &still, sizeof still, 0, sizeof surface, 0,
                              NULL, NULL),
          "calm the pond");
}

static void simulate(const struct pond *pond)
{
    const size_t items[] = {SIDE, SIDE}, group[] = {64, 4};

    for (int i = 0; i < 2 * SWEEPS_PER_STEP; i++)
        check(clEnqueueNDRangeKernel(pond->queue, pond->kernels[i % 2], 2, NULL, items, group, 0,
                                     NULL, NULL),
              "launch a kernel");
    check(clFinish(pond->queue), "finish a step");
}

static double highest_wave(const struct pond *pond)
{
    double highest = 0;

    check(clEnqueueReadBuffer(pond->queue, pond->height, CL_TRUE, 0, sizeof surface, surface, 0,
                              NULL, NULL),
          "read the pond");
    for (int i = 1; i < CELLS; i++)
        highest = fmax(highest, hypotf(surface[i], surface[i] - surface[i - 1]));
    return highest;
}

int main(void)
{
    double highest = 0;

    nvtxRangePushA("set up");

    struct pond pond = make_pond();

    drop_stone(&pond);
    nvtxRangePop();
    for (int step = 0; step < STEPS; step++) {
        push_iteration(step);
        nvtxRangePushA("simulate");
        simulate(&pond);
        nvtxRangePop();
        if (step % 10 == 9) {
            nvtxRangePushA("measure");
            highest = highest_wave(&pond);
            nvtxRangePop();
        }
        nvtxRangePop();
    }
    printf("highest wave after %d steps: %.3f\n", STEPS, highest);
    return 0;
}
