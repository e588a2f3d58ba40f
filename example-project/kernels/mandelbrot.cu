#include "index.cuh"

#ifndef PIXELS_PER_THREAD
#define PIXELS_PER_THREAD 4
#endif

// Counts, for each point, the steps that its orbit stays within radius 2.
extern "C" __global__ void mandelbrot(const float2* points, int* counts, int n, int steps) {
    int first = thread_index() * PIXELS_PER_THREAD;
    if (first >= n) return;
    float2 c[PIXELS_PER_THREAD], z[PIXELS_PER_THREAD] = {};
    int inside[PIXELS_PER_THREAD] = {};
    for (int p = 0; p < PIXELS_PER_THREAD; p++) c[p] = points[min(first + p, n - 1)];
    for (int step = 0; step < steps; step++) {
        for (int p = 0; p < PIXELS_PER_THREAD; p++) {
            z[p] = {z[p].x * z[p].x - z[p].y * z[p].y + c[p].x, 2 * z[p].x * z[p].y + c[p].y};
            inside[p] += z[p].x * z[p].x + z[p].y * z[p].y <= 4;
        }
    }
    for (int p = 0; p < PIXELS_PER_THREAD; p++) {
        if (first + p < n) counts[first + p] = inside[p];
    }
}
