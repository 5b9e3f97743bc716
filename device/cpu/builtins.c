/* The functions that a module declares, and that the driver or the device runtime supplies. */
#include "device/cpu/module.h"
#include "device/cpu/races.h"
#include "device/cpu/speculation.h"

#include <inttypes.h>
#include <stdlib.h>

#define ASSERTION_TEXT_BYTES 1024
#define HEAP_GRAIN 16

/* The head of one. Each argument takes a word, or two if it has more than 8 bytes. */
#define BUILTIN(name)                                                                              \
    static uint64_t name(struct warp *warp UNUSED, uint32_t lane UNUSED,                           \
                         const uint64_t *arguments UNUSED)

BUILTIN(builtin_assert_fail) {
    struct arena *arena = warp->machine->arena;
    const char *condition = memory_string(warp, lane, arguments[0], ASSERTION_TEXT_BYTES, arena);
    const char *file = memory_string(warp, lane, arguments[1], ASSERTION_TEXT_BYTES, arena);
    fault_raise(warp, lane, "assertion", NULL, "assertion '%s' failed at %s:%u", condition, file,
                (uint32_t)arguments[2]);
}

static bool heap_has_room(const struct global_memory *memory, uint64_t size, bool is_counted) {
    const uint64_t limit = memory->settings->heap_bytes;
    return (!is_counted || (size <= limit && memory->heap_bytes <= limit - size)) &&
           memory->heap.next_address <= HEAP_END - 2 * NEAR_BYTES - size;
}

/* Addresses are never reused, so a use after free is seen. Returns 0 if there is no room. Only
 * memory that `is_counted` is held to the heap's size. */
static uint64_t heap_allocate(struct machine *machine, const char *label, uint64_t size,
                              bool is_counted) {
    struct global_memory *memory = machine->grid->memory;
    machine->ordered_cost += SPECULATION_TURN_COST;
    if (machine->chunk) {
        speculation_await_heap(machine);
        speculation_before_malloc(machine, heap_has_room(memory, size, is_counted));
    }
    if (size == 0 || !heap_has_room(memory, size, is_counted))
        return 0;
    machine_reserve_for_grid(machine, 2 * sizeof(struct region));
    const struct region wanted = {label, SPACE_GLOBAL, .size = size, .is_counted = is_counted};
    arena_fail_through(memory->arena, machine->arena); /* as this may not be the job's thread */
    struct region *region = area_add(memory->arena, &memory->heap, wanted, 1);
    region->bytes = calloc(size, 1);
    if (!region->bytes)
        arena_fail(machine->arena);
    memory->heap_bytes += is_counted ? aligned_up(size, HEAP_GRAIN) : 0;
    const uint64_t address = region->address;
    if (machine->chunk)
        speculation_after_malloc(machine, region);
    return address;
}

static void heap_free(struct warp *warp, uint32_t lane, uint64_t address) {
    struct global_memory *memory = warp->machine->grid->memory;
    if (address == 0)
        return;
    struct region *region = area_nearest(global_heap(warp->machine, address), address);
    if (!region || region->address != address || !region->bytes)
        fault_raise(warp, lane, "bad-free", "free only what malloc gave, and only once",
                    "0x%" PRIx64 " is freed, but is not a live allocation", address);
    if (!journal_touch(memory, region, false, false))
        arena_fail(warp->machine->arena);
    memory->heap_bytes -= region->is_counted ? aligned_up(region->size, HEAP_GRAIN) : 0;
    races_forget(warp->machine, region, false);
    journal_free(memory, region);
}

BUILTIN(builtin_malloc) {
    return heap_allocate(warp->machine, "an allocation from malloc", arguments[0], true);
}

BUILTIN(builtin_free) {
    heap_free(warp, lane, arguments[0]);
    return 0;
}

/* ---- The device runtime, libcudadevrt.a, by which a kernel launches others. A child grid is only
 * recorded here. It runs after its parent has ended, as a GPU may run it, and in the order of the
 * launches, which satisfies every stream and event. ---- */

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
    if (child.parameter_bytes > 0) {
        struct memory_access access =
            access_of(warp, SPACE_GENERIC, ACCESS_LOAD, child.parameter_bytes);
        access.alignment = 1;
        child.parameters = arena_copy(machine->arena, access_bytes(&access, lane, child.buffer),
                                      child.parameter_bytes, 1);
    }
    heap_free(warp, lane, child.buffer);
    if (machine->chunk)
        speculation_await_heap(machine);
    machine_reserve_for_grid(machine, sizeof child + child.parameter_bytes);
    child.earlier = machine->grid->children;
    machine->grid->children = arena_copy(machine->arena, &child, 1, sizeof child);
    if (machine->chunk)
        speculation_after_access(machine);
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

/* ---- Finding them ---- */

static const struct {
    const char *name;
    uint32_t parameter_count;
    builtin *run;
} BUILTINS[] = {
    {"vprintf", 2, builtin_vprintf},
    {"__assertfail", 5, builtin_assert_fail},
    {"malloc", 1, builtin_malloc},
    {"free", 1, builtin_free},
    {"cudaGetParameterBuffer", 2, get_parameter_buffer},
    {"cudaGetParameterBufferV2", 4, get_parameter_buffer_v2},
    {"cudaLaunchDevice", 6, launch_device},
    {"cudaLaunchDeviceV2", 2, launch_device_v2},
    {"cudaGetLastError", 0, get_last_error},
    {"cudaPeekAtLastError", 0, peek_at_last_error},
    {"cudaGetDevice", 1, get_device},
    {"cudaGetDeviceCount", 1, get_device_count},
    {"cudaMalloc", 2, allocate},
    {"cudaFree", 1, builtin_free},
    {"cudaStreamCreateWithFlags", 2, create_handle},
    {"cudaEventCreateWithFlags", 2, create_handle},
    {"cudaStreamDestroy", 1, succeed},
    {"cudaEventDestroy", 1, succeed},
    {"cudaEventRecord", 2, succeed},
    {"cudaEventRecordWithFlags", 3, succeed},
    {"cudaStreamWaitEvent", 3, succeed},
    {"cudaGraphSetConditional", 2, set_conditional},
};

/* __cudaCDP2Free is cudaFree, and the suffix _ptsz only chooses another default stream. */
builtin *builtin_find(struct arena *arena, const struct function *function) {
    static const char PREFIX[] = "__cudaCDP2";
    char *name = text_copy(arena, function->name), *suffix = strstr(name, "_ptsz");
    if (suffix && strcmp(suffix, "_ptsz") == 0)
        *suffix = '\0';
    if (text_starts_with(function->name, PREFIX))
        name = text_format(arena, "cuda%s", name + strlen(PREFIX));
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        if (strcmp(name, BUILTINS[i].name) == 0 &&
            function->parameter_count == BUILTINS[i].parameter_count)
            return BUILTINS[i].run;
    return NULL;
}

bool builtin_changes_heap(builtin *function) {
    return function != builtin_vprintf && function != builtin_assert_fail;
}
