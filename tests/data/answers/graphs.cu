// Captures and builds graphs. It launches `step` with 32, 96, 128, 160 and 224 threads, and never with 64 or 192.
#include "answers.h"

__global__ void step(float* a) { a[0] = 1; }
static void count(void* calls) { ++*(int*)calls; }
static int status_of(cudaStream_t stream) {
    cudaStreamCaptureStatus status;
    cudaStreamIsCapturing(stream, &status);
    return status;
}

int main() {
    float* a;
    int calls = 0, *cell;
    size_t size;
    cudaStream_t stream, side;
    cudaEvent_t fork, join;
    cudaGraph_t graph, other, parent;
    cudaGraphExec_t executable;
    cudaGraphNode_t nodes[8], node;
    cudaGraphNodeType type;
    cudaMalloc(&a, 4096);
    cudaMallocHost(&cell, 8);
    cell[0] = 5, cell[1] = 0;
    cudaStreamCreate(&stream), cudaStreamCreate(&side), cudaEventCreate(&fork), cudaEventCreate(&join);
    TRY(cudaStreamEndCapture(stream, &graph));

    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step<<<4, 32, 0, stream>>>(a);
    cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork);
    SHOW(status_of(side));
    step<<<4, 96, 0, side>>>(a);
    cudaEventRecord(join, side), cudaStreamWaitEvent(stream, join);
    cudaMemcpyAsync(a + 1, cell, 4, cudaMemcpyDefault, stream);
    cudaMemcpyAsync(cell + 1, a + 1, 4, cudaMemcpyDefault, stream);
    cudaLaunchHostFunc(stream, count, &calls);
    TRY(cudaStreamEndCapture(stream, &graph));
    SHOW(status_of(side)); SHOW(cell[1]); SHOW(calls);
    TRY(cudaGraphGetNodes(graph, 0, &size)); SHOW(size);
    cudaGraphGetNodes(graph, nodes, &size);
    for (size_t at = 0; at < size; at++) cudaGraphNodeGetType(nodes[at], &type), SHOW(type);
    TRY(cudaGraphInstantiate(&executable, graph, 0));
    cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream), cudaStreamSynchronize(stream);
    SHOW(cell[1]); SHOW(calls);

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    TRY(step<<<4, 2048, 0, stream>>>(a));
    SHOW(status_of(stream));
    TRY(cudaStreamEndCapture(stream, &other));

    void* arguments[] = {&a};
    cudaKernelNodeParams kernel{(void*)step, 4, 2048, 0, arguments}, read;
    cudaGraphCreate(&graph, 0);
    TRY(cudaGraphAddKernelNode(&node, graph, 0, 0, &kernel));
    kernel.blockDim = 64;
    TRY(cudaGraphAddKernelNode(&node, graph, 0, 0, &kernel));
    TRY(cudaGraphKernelNodeGetParams(node, &read)); SHOW(read.blockDim.x); SHOW(read.func == (void*)step);
    TRY(cudaGraphInstantiate(&executable, graph, 0));
    kernel.blockDim = 128;
    TRY(cudaGraphExecKernelNodeSetParams(executable, node, &kernel));
    TRY(cudaGraphLaunch(executable, stream));
    kernel.blockDim = 160;
    TRY(cudaGraphKernelNodeSetParams(node, &kernel));
    cudaGraphExecUpdateResultInfo result;
    TRY(cudaGraphExecUpdate(executable, graph, &result)); SHOW(result.result);
    TRY(cudaGraphLaunch(executable, stream));

    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed);
    step<<<4, 192, 0, cudaStreamPerThread>>>(a), step<<<4, 192, 0, cudaStreamPerThread>>>(a);
    TRY(cudaStreamEndCapture(cudaStreamPerThread, &other));
    TRY(cudaGraphExecUpdate(executable, other, &result)); SHOW(result.result);
    kernel.blockDim = 224;
    cudaGraphKernelNodeSetParams(node, &kernel);
    cudaGraphCreate(&parent, 0);
    TRY(cudaGraphAddChildGraphNode(&node, parent, 0, 0, graph));
    TRY(cudaGraphInstantiate(&executable, parent, 0));
    TRY(cudaGraphLaunch(executable, stream));
    TRY(cudaDeviceSynchronize());
}
