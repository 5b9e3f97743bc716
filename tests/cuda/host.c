/* host FILE KERNEL ARGUMENT: calls ptxfix_run while holding a context of its own, and prints the
 * call's status. Fails unless that context is still current and its memory intact. */
#include "device/cuda/driver.h"
#include "ptxfix.h"

#include <stdio.h>

static ptxfix_status run(const char *path, const char *kernel, const char *argument) {
    ptxfix_options *options = ptxfix_options_new();
    ptxfix_module *module = NULL;
    ptxfix_buffer output = {0};
    ptxfix_options_set(options, "device", "gpu", NULL);
    ptxfix_options_set(options, "timeout", "0.3", NULL);
    ptxfix_options_set(options, "kernel", kernel, NULL);
    ptxfix_options_set(options, "arg", argument, NULL);
    ptxfix_status status = ptxfix_open_file(path, options, &module, NULL);
    if (status == PTXFIX_OK)
        status = ptxfix_run(module, options, &output, NULL);
    ptxfix_buffer_free(&output);
    ptxfix_close(module);
    ptxfix_options_free(options);
    return status;
}

int main(int count, char **words) {
    const int written = 1234;
    int found = 0;
    CUcontext own = NULL;
    CUcontext current = NULL;
    CUdeviceptr address = 0;
    if (count != 4 || cuInit(0) || cuCtxCreate_v2(&own, 0, 0) ||
        cuMemAlloc_v2(&address, sizeof written) ||
        cuMemcpyHtoD_v2(address, &written, sizeof written))
        return 2;
    const ptxfix_status status = run(words[1], words[2], words[3]);
    printf("status %d\n", (int)status);
    cuCtxGetCurrent(&current);
    const CUresult result = cuMemcpyDtoH_v2(&found, address, sizeof found);
    printf("reading gives result %u\n", result);
    /* The driver would wait here for a kernel that timed out, though it is in another context. */
    if (status == PTXFIX_OK)
        cuCtxDestroy_v2(own);
    return current != own || result != CUDA_SUCCESS || found != written;
}
