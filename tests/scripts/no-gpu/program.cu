// What only a program that nvcc built can test. It passes on a GPU too. Built with -rdc and
// other.cu, and with a default stream for each thread.
#include <cassert>
#include <cstdio>
#include <cuda_runtime.h>

#define CHECK(call) assert((call) == cudaSuccess)

__device__ int triple(int x);
extern __constant__ int offset;
__managed__ int total = 1;
__device__ int (*operation)(int) = triple;

__global__ void apply(int (*function)(int)) {
    total = function(total) + offset;
    printf("kernel: %d\n", total);
}

__global__ void count_down(cudaGraphConditionalHandle again) {
    cudaGraphSetConditional(again, --total > 0);
}

__global__ void child() {
    atomicAdd(&total, 1);
}

__global__ void parent() {
    child<<<2, 3>>>();
}

static void symbols() {
    int (*function)(int), four = 4;
    CHECK(cudaMemcpyFromSymbol(&function, operation, sizeof function));
    CHECK(cudaMemcpyToSymbol(offset, &four, sizeof four));
    apply<<<1, 1>>>(function);
    puts("host: launched");
    CHECK(cudaDeviceSynchronize());
    assert(total == 7);
}

static void loop_in_graph() {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t loop, step;
    cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    node.conditional.type = cudaGraphCondTypeWhile;
    node.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&loop, graph, nullptr, nullptr, 0, &node));
#else
    CHECK(cudaGraphAddNode(&loop, graph, nullptr, 0, &node));
#endif
    cudaGraph_t body = node.conditional.phGraph_out[0];
    CHECK(cudaStreamBeginCaptureToGraph(0, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    count_down<<<1, 1>>>(node.conditional.handle);
    CHECK(cudaStreamEndCapture(0, nullptr));

    size_t count = 1;
    cudaKernelNodeParams kernel;
    CHECK(cudaGraphGetNodes(body, &step, &count));
    CHECK(cudaGraphKernelNodeGetParams(step, &kernel));
    assert(kernel.func == (void *)count_down && kernel.blockDim.x == 1);

    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int round = 0; round < 2; round++) {
        total = 5;
        CHECK(cudaGraphLaunch(executable, 0));
        CHECK(cudaStreamSynchronize(0));
        assert(total == 0);
    }
}

static void volumes() {
    cudaPitchedPtr volume;
    char bytes[2][3][4] = {};
    cudaMemcpy3DParms copy = {};
    CHECK(cudaMalloc3D(&volume, make_cudaExtent(4, 3, 2)));
    CHECK(cudaMemset3D(volume, 1, make_cudaExtent(4, 3, 2)));
    CHECK(cudaMemset3DAsync(volume, 2, make_cudaExtent(1, 2, 2), 0));
    copy.srcPtr = volume;
    copy.dstPtr = make_cudaPitchedPtr(bytes, 4, 4, 3);
    copy.extent = make_cudaExtent(4, 3, 2);
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    assert(bytes[1][1][0] == 2 && bytes[1][2][0] == 1 && bytes[1][1][1] == 1);
}

int main() {
    symbols();
    loop_in_graph();
    volumes();
    parent<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    assert(total == 6);
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    printf("sm_%d%d, %d threads\n", gpu.major, gpu.minor, gpu.maxThreadsPerMultiProcessor);
}
