/* The device runtime, libcudadevrt.a, by which a kernel launches others. A child grid is only
 * recorded here. It runs after its parent has ended, as a GPU may run it, and in the order of the
 * launches, which satisfies every stream and event. */
#include "device/cpu/builtins.h"
#include "device/cpu/module.h"

#define STREAM_TAIL_LAUNCH 3
#define OWN_HANDLE 16 /* of every stream and event that a kernel makes */

/* Values of cudaError_t. */
enum {
    SUCCESS = 0,
    ERROR_INVALID_VALUE = 1,
    ERROR_MEMORY_ALLOCATION = 2,
    ERROR_INVALID_CONFIGURATION = 9,
    ERROR_INVALID_DEVICE_FUNCTION = 98,
};

static uint64_t thread_key(const struct warp *warp, uint32_t lane) {
    return (uint64_t)warp->block->index * MAX_BLOCK_THREADS + warp->index * WARP_SIZE + lane;
}

static uint64_t fail(struct warp *warp, uint32_t lane, uint32_t error) {
    struct machine *machine = warp->machine;
    machine_reserve(machine, sizeof(struct runtime_error));
    VECTOR_PUSH(machine->arena, &machine->runtime_errors,
                (struct runtime_error){thread_key(warp, lane), error});
    return error;
}

/* NULL if the thread has never had an error. */
static struct runtime_error *last_error(const struct warp *warp, uint32_t lane) {
    for (uint32_t i = warp->machine->runtime_errors.count; i-- > 0;)
        if (warp->machine->runtime_errors.items[i].thread == thread_key(warp, lane))
            return &warp->machine->runtime_errors.items[i];
    return NULL;
}

BUILTIN(peek_at_last_error) {
    const struct runtime_error *last = last_error(warp, lane);
    return last ? last->error : SUCCESS;
}

BUILTIN(get_last_error) {
    const uint64_t error = peek_at_last_error(warp, lane, arguments);
    if (error != SUCCESS)
        last_error(warp, lane)->error = SUCCESS;
    return error;
}

/* ---- Launches ---- */

/* NULL unless it is that of a kernel. */
static const struct function *kernel_at(const struct machine *machine, uint64_t address) {
    const struct cpu_module *module = machine->grid->module;
    const uint64_t index = (address - CODE_START) / CODE_STRIDE;
    if (address % CODE_STRIDE != 0 || index >= module->functions.count)
        return NULL;
    const struct function *function = module->functions.items[index].symbol->function;
    return function->is_kernel && function->is_defined ? function : NULL;
}

/* `shape` is two dim3, in two words each, and the bytes of dynamic shared memory. */
static struct child_grid child_of(const struct machine *machine, uint64_t kernel,
                                  const uint64_t *shape) {
    struct child_grid child = {kernel_at(machine, kernel), .shared_bytes = (uint32_t)shape[4]};
    memcpy(child.grid, &shape[0], sizeof child.grid);
    memcpy(child.block, &shape[2], sizeof child.block);
    return child;
}

static bool shape_is_valid(const struct child_grid *child) {
    const struct directive *exact = function_directive(child->kernel, ".reqntid");
    const struct directive *most = function_directive(child->kernel, ".maxntid");
    for (uint32_t axis = 0; axis < 3; axis++)
        if (child->grid[axis] - 1 >= limits_grid_size[axis] ||
            child->block[axis] - 1 >= limits_block_size[axis] ||
            (exact && child->block[axis] != directive_size(exact, axis)))
            return false;
    return volume(child->block) <= (most ? directive_thread_count(most) : MAX_BLOCK_THREADS) &&

           child->shared_bytes <= DEFAULT_SHARED_BYTES;
}

static uint64_t parameter_bytes(struct machine *machine, const struct function *kernel) {
    const uint64_t size = kernel_layout(machine->scratch, kernel).size;
    arena_reset(machine->scratch);
    return size;
}

static uint64_t submit(struct warp *warp, uint32_t lane, struct child_grid child, uint64_t stream) {
    struct machine *machine = warp->machine;
    if (!child.kernel)
        return fail(warp, lane, ERROR_INVALID_DEVICE_FUNCTION);
    if (!shape_is_valid(&child))
        return fail(warp, lane, ERROR_INVALID_CONFIGURATION);
    child.parameter_bytes = parameter_bytes(machine, child.kernel);
    child.is_tail = stream == STREAM_TAIL_LAUNCH;
    machine_reserve(machine, sizeof child + child.parameter_bytes);
    if (child.parameter_bytes > 0) {
        struct memory_access access =
            access_of(warp, SPACE_GENERIC, ACCESS_LOAD, child.parameter_bytes);
        access.alignment = 1;
        child.parameters = arena_copy(machine->arena, access_bytes(&access, lane, child.buffer),
                                      child.parameter_bytes, 1);
    }
    heap_free(warp, lane, child.buffer);
    child.earlier = machine->grid->children; /* heap_free has waited for the block's turn */
    machine->grid->children = arena_copy(machine->arena, &child, 1, sizeof child);
    return SUCCESS;
}

static uint64_t new_buffer(struct warp *warp, uint64_t size) {
    return heap_allocate(warp->machine, "the parameters of a child grid", size ? size : 1, false);
}

BUILTIN(get_parameter_buffer) {
    return arguments[1] <= MAX_PARAMETER_BYTES ? new_buffer(warp, arguments[1]) : 0;
}

BUILTIN(launch_device) {
    struct child_grid child = child_of(warp->machine, arguments[0], arguments + 2);
    child.buffer = arguments[1];
    return submit(warp, lane, child, arguments[7]);
}

/* The second version takes the kernel and the shape first, and the launch finds them by the
 * buffer. */
BUILTIN(get_parameter_buffer_v2) {
    struct machine *machine = warp->machine;
    struct child_grid child = child_of(machine, arguments[0], arguments + 1);
    if (!child.kernel) {
        fail(warp, lane, ERROR_INVALID_DEVICE_FUNCTION);
        return 0;
    }
    child.buffer = new_buffer(warp, parameter_bytes(machine, child.kernel));
    VECTOR_PUSH(machine->arena, &machine->prepared_children, child);
    return child.buffer;
}

BUILTIN(launch_device_v2) {
    child_vector *prepared = &warp->machine->prepared_children;
    for (uint32_t i = prepared->count; i-- > 0;) {
        const struct child_grid child = prepared->items[i];
        if (child.buffer == arguments[0]) {
            prepared->items[i] = prepared->items[--prepared->count];
            return submit(warp, lane, child, arguments[1]);
        }
    }
    return fail(warp, lane, ERROR_INVALID_VALUE);
}

/* ---- The rest ---- */

static uint64_t store(struct warp *warp, uint32_t lane, uint64_t address, uint64_t value,
                      uint32_t size) {
    struct memory_access access = access_of(warp, SPACE_GENERIC, ACCESS_STORE, size);
    copy_scalar(access_bytes(&access, lane, address), &value, size);
    return SUCCESS;
}

BUILTIN(succeed) {
    return SUCCESS;
}

BUILTIN(create_handle) {
    return store(warp, lane, arguments[0], OWN_HANDLE, sizeof(uint64_t));
}

BUILTIN(get_device) {
    return store(warp, lane, arguments[0], 0, sizeof(int32_t));
}

BUILTIN(get_device_count) {
    return store(warp, lane, arguments[0], 1, sizeof(int32_t));
}

BUILTIN(allocate) {
    const uint64_t address = builtin_malloc(warp, lane, arguments + 1);
    if (!address && arguments[1] > 0)
        return fail(warp, lane, ERROR_MEMORY_ALLOCATION);
    return store(warp, lane, arguments[0], address, sizeof address);
}

/* Our libcuda makes the handle of a graph's condition the address of its value. */
BUILTIN(set_conditional) {
    return store(warp, lane, arguments[0], arguments[1], sizeof(uint32_t));
}

const struct builtin_row DEVICE_RUNTIME[] = {
    {"GetParameterBuffer", 2, get_parameter_buffer},
    {"GetParameterBufferV2", 4, get_parameter_buffer_v2},
    {"LaunchDevice", 6, launch_device},
    {"LaunchDeviceV2", 2, launch_device_v2},
    {"GetLastError", 0, get_last_error},
    {"PeekAtLastError", 0, peek_at_last_error},
    {"GetDevice", 1, get_device},
    {"GetDeviceCount", 1, get_device_count},
    {"Malloc", 2, allocate},
    {"Free", 1, builtin_free},
    {"StreamCreateWithFlags", 2, create_handle},
    {"EventCreateWithFlags", 2, create_handle},
    {"StreamDestroy", 1, succeed},
    {"EventDestroy", 1, succeed},
    {"EventRecord", 2, succeed},
    {"EventRecordWithFlags", 3, succeed},
    {"StreamWaitEvent", 3, succeed},
    {"GraphSetConditional", 2, set_conditional},
    {0},
};
