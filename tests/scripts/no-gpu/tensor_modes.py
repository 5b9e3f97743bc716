"""Tensor copies with im2col or interleaved maps. Prints each case and a checksum of its result.

Usage: tensor_modes.py load|store|add|odd [VARIANT]. `odd` has the maps that the driver may refuse.
The variant `interleaved` has such maps, and all others im2col. `far` has offsets too large for
their fields. `before`, `after`, `lower` and `upper` put the first pixel outside the bounding box,
or that box outside the tensor.
"""

import ctypes as C
import hashlib
import math
import random
import sys

TILE, TENSOR = 8192, 1 << 17
SIZES = {0: 1, 2: 4, 6: 2, 7: 4, 8: 8}  # by CUtensorMapDataType: u8, u32, f16, f32 and f64
KERNEL = """.version 8.0
.target sm_90
.address_size 64
.shared .align 1024 .b8 tile[8192];
.shared .align 8 .b64 done;
.visible .entry k(.param .u64 given, .param .u64 saved) {
    .reg .pred p; .reg .b32 i, at; .reg .b64 map, out, x, y;
    ld.param.u64 map, [given]; ld.param.u64 out, [saved];
    mov.u32 i, 0; mov.u32 at, tile;
fill:
    add.u32 i, i, 0x01030507; st.shared.u32 [at], i;
    add.u32 at, at, 4; setp.ne.u32 p, i, 0x01030507 * 2048 & 0xffffffff; @p bra fill;
    mbarrier.init.shared.b64 [done], 1;
    fence.proxy.async;
    %s
    mov.u32 at, tile; add.u64 y, out, 8192;
save:
    ld.shared.b64 x, [at]; st.b64 [out], x;
    add.u32 at, at, 8; add.u64 out, out, 8; setp.ne.u64 p, out, y; @p bra save;
}"""
LOAD = """mbarrier.arrive.expect_tx.shared.b64 _, [done], {size};
    cp.async.bulk.tensor.{rank}d.shared::cluster.global{mode}.mbarrier::complete_tx::bytes
        [tile], [map, {{{start}}}], [done]{offsets};
wait:
    mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra wait;"""
STORE = """cp{reduce}.async.bulk.tensor.{rank}d.global.shared::cta{add}{mode}.bulk_group
        [map, {{{start}}}], [tile];
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""

cuda, operation, variant = C.CDLL("libcuda.so.1"), sys.argv[1], sys.argv[-1]


def call(name, *arguments):
    if status := getattr(cuda, name)(*arguments):
        sys.exit(f"{name} gives {status}")


def made(name, *arguments):
    call(name, C.byref(result := C.c_uint64()), *arguments)
    return result


def array(kind, values):
    return (kind * len(values))(*values)


def encode_im2col(kind, dims, lower, upper, channels, pixels, steps, swizzle, fill):
    strides = [math.prod(dims[: axis + 1]) * SIZES[kind] for axis in range(len(dims) - 1)]
    shape = array(C.c_uint64, dims), array(C.c_uint64, strides)
    box = array(C.c_int, lower), array(C.c_int, upper), channels, pixels, array(C.c_uint, steps)
    return cuda.cuTensorMapEncodeIm2col(
        host_map, kind, len(dims), tensor, *shape, *box, 0, swizzle, 0, fill
    )


def encode_interleaved(kind, dims, box, steps, interleave, swizzle, fill, padding=0, shift=0):
    strides = [32 * math.prod(dims[: axis + 1]) + padding for axis in range(len(dims) - 1)]
    shape = array(C.c_uint64, dims), array(C.c_uint64, strides)
    shape += array(C.c_uint, box), array(C.c_uint, steps)
    address = C.c_uint64(tensor.value + shift)
    return cuda.cuTensorMapEncodeTiled(
        host_map, kind, len(dims), address, *shape, interleave, swizzle, 0, fill
    )


def launch(size, start, mode, offsets=""):
    """Makes one copy with the latest map, and returns the checksum of its destination."""
    loads = operation == "load"
    text = (LOAD if loads else STORE).format(
        size=size,
        rank=len(start),
        start=str(start)[1:-1],
        mode=mode,
        offsets=offsets,
        reduce=".reduce" * (operation == "add"),
        add=".add" * (operation == "add"),
    )
    call("cuMemcpyHtoD_v2", stored_map, host_map, C.c_size_t(128))
    call("cuMemcpyHtoD_v2", tensor, contents, C.c_size_t(TENSOR))
    kernel = made("cuModuleGetFunction", made("cuModuleLoadData", (KERNEL % text).encode()), b"k")
    parameters = array(C.c_void_p, [C.addressof(stored_map), C.addressof(saved)])
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
    result = C.create_string_buffer(TILE if loads else TENSOR)
    call("cuMemcpyDtoH_v2", result, saved if loads else tensor, C.c_size_t(len(result)))
    return hashlib.sha256(result).hexdigest()[:8]


def copy_interleaved(index):
    rank, swizzle, interleave = 3 + index % 3, index // 3 % 4, rng.randint(1, 2)
    kind = 2 if operation == "add" else rng.choice(list(SIZES))
    box = [16 // SIZES[kind], *(rng.randint(1, 2 + (rank < 5)) for _ in range(rank - 1))]
    dims = [rng.randint(2, 12), *(rng.randint(2, 4) for _ in range(rank - 1))]
    steps = [rng.randint(1, 1 + index % 4 % 3) for _ in range(rank)]
    start = [rng.randint(-(operation == "load" and index % 5 == 0), dim - 1) for dim in dims]
    case = kind, dims, box, steps, interleave, swizzle, int(kind > 2 and index % 2)
    assert encode_interleaved(*case) == 0, case
    counts = [-(-side // step) for side, step in zip(box, steps)]
    size = 16 * interleave * math.prod(counts) // counts[-2]
    print(operation, *case, start, launch(size, start, ""), flush=True)


def copy_im2col(index):
    loads, rank, swizzle = operation == "load", 3 + index % 3, index // 3 % 4
    kind = 2 if operation == "add" else rng.choice(list(SIZES))
    chunk = 16 // SIZES[kind]
    channels = chunk * (1 << swizzle if swizzle else rng.randint(1, 3))
    spatial = [rng.randint(3, 5) for _ in range(rank - 2)]
    dims = [channels + chunk * rng.randint(0, 1), *spatial, rng.randint(1, 3)]
    lower = [rng.randint(-2 * (loads or variant == "lower"), 1) for _ in spatial]
    upper = [rng.randint(-1, 2 * (loads or variant == "upper")) for _ in spatial]
    steps = [1, *(rng.randint(1, 1 + index % 4 % 3) for _ in range(rank - 1))]
    pixels = rng.randint(1, 60)
    start = [chunk * rng.randint(0, 1)]
    for low, dim, up in zip(lower, spatial, upper):
        outside = dict(before=low - 1, after=dim + up)
        least = low if loads else max(low, 0)
        start.append(outside[variant] if variant in outside else rng.randint(least, dim - 1 + up))
    start += [rng.randrange(dims[-1])]
    offsets = [
        rng.randint(0, 300) & 0x123 if variant == "far" else rng.randint(0, 3) for _ in spatial
    ]
    case = kind, dims, lower, upper, channels, pixels, steps, swizzle, int(kind > 2 and index % 2)
    assert encode_im2col(*case) == 0, case
    mode, listed = ".im2col" if loads else ".im2col_no_offs", ", {%s}" % str(offsets)[1:-1]
    checksum = launch(pixels * channels * SIZES[kind], start, mode, listed)
    print(operation, *case, start, offsets, checksum, flush=True)


call("cuInit", 0)
call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
tensor, saved, stored_map = (made("cuMemAlloc_v2", C.c_size_t(n)) for n in (TENSOR, TILE, 128))
room = C.create_string_buffer(256)
host_map = C.c_void_p(C.addressof(room) + -C.addressof(room) % 128)
rng = random.Random(1)
contents = rng.randbytes(TENSOR)
if operation == "odd" and variant == "interleaved":
    for dims, width, interleave, padding, shift in (
        ([8, 4], 8, 1, 0, 0),
        ([8, 4, 2], 3, 1, 0, 0),
        ([8, 4, 2], 256, 2, 0, 0),
        ([8, 4, 2], 8, 3, 0, 0),
        ([8, 4, 2], 8, 1, 16, 16),
        ([8, 4, 2], 8, 2, 16, 0),
        ([8, 4, 2], 8, 2, 0, 16),
    ):
        ones = [1] * len(dims)
        case = 6, dims, [width, *ones[1:]], ones, interleave, 1, 0, padding, shift
        print(operation, *case, encode_interleaved(*case))
elif operation == "odd":
    for dims, lower, upper, channels, pixels in (
        ([4, 4], [0], [0], 4, 4),
        ([4, 4, 1], [0], [0], 4, 0),
        ([4, 4, 1], [0], [0], 4, 1024),
        ([4, 4, 1], [0], [0], 4, 1025),
        ([4, 4, 1], [0], [0], 3, 4),
        ([4, 4, 1], [0], [0], 260, 4),
        ([4, 4, 1], [2], [-1], 4, 4),
        ([4, 4, 1], [2], [-2], 4, 4),
        ([4, 4, 1], [-32768], [32767], 4, 4),
        ([4, 4, 4, 1], [-128, 0], [0, 127], 4, 4),
        ([4, 4, 4, 1], [0, 0], [0, 128], 4, 4),
        ([4, 4, 4, 4, 1], [0, -16, 0], [0, 0, 15], 4, 4),
        ([4, 4, 4, 4, 1], [0, -17, 0], [0, 0, 0], 4, 4),
    ):
        case = 7, dims, lower, upper, channels, pixels, [1] * len(dims), 0, 0
        print(operation, *case, encode_im2col(*case))
else:
    for index in range({"load": 36, "store": 12, "add": 6}[operation]):
        (copy_interleaved if variant == "interleaved" else copy_im2col)(index)
