"""A program to record: `app.py SCENE...` runs those functions, or else those kernels."""

import ctypes as C
import os
import signal
import struct
import sys
from pathlib import Path

cuda = C.CDLL("libcuda.so.1")
kept = []


def address(value):
    if isinstance(value, bytes):
        kept.append(C.create_string_buffer(len(value) + 256))
        return C.memmove((C.addressof(kept[-1]) + 127) & -128, value, len(value))
    return value


def call(name, *arguments):
    error = cuda[name](*(C.c_uint64(address(value)) for value in arguments))
    if error:
        sys.exit(f"{name} gives {error}")


def made_by(name, *arguments):
    handle = C.c_uint64()
    call(name, C.addressof(handle), *arguments)
    return handle.value


def pack(layout, *values):
    return struct.pack(layout, *map(address, values))


def upload(data, at=None):
    at = at or made_by("cuMemAlloc_v2", len(data))
    call("cuMemcpyHtoD_v2", at, data, len(data))
    return at


def show(at, layout="f"):
    room = address(bytes(64))
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", room, at, struct.calcsize(layout))
    print(
        *(f"{value:g}" for value in struct.unpack_from(layout, C.string_at(room, 64))), flush=True
    )


def kernel(name):
    return made_by("cuModuleGetFunction", module, name.encode())


def parameters(*values):
    each = [value if isinstance(value, bytes) else pack("Q", value) for value in values]
    return pack(f"{len(each)}Q", *each)


def launch(name, *values, blocks=1, threads=1, stream=0):
    call(
        "cuLaunchKernel",
        kernel(name),
        blocks,
        1,
        1,
        threads,
        1,
        1,
        0,
        stream,
        parameters(*values),
        0,
    )


def add():
    x = upload(pack("4f", 1, 2, 3, 4))
    for _ in range(5):
        launch("add", x, x + 8, threads=2)
    show(x, "4f")


def extra():
    x = upload(pack("f", 1))
    words = pack("5Q", 1, pack("QQ", x, x), 2, pack("Q", 16), 0)
    call("cuLaunchKernel", kernel("add"), 1, 1, 1, 1, 1, 1, 0, 0, 0, words)
    show(x)


def walk():
    last = upload(pack("Qf", 0, 6))
    first, total = upload(pack("Qf", last, 4)), upload(bytes(16))
    upload(pack("f", 2), made_by("cuModuleGetGlobal_v2", 0, module, b"scale"))
    for bonus in 0, 100:
        launch("walk", pack("fQQ", bonus, first, total))
    show(total)


def choose():
    x = upload(bytes(4))
    launch("choose", upload(pack("Q", x)))
    show(x)


def halve():
    x = upload(bytes(8))
    launch("halve", upload(pack("Q", x), x))


def ends():
    """On a GPU, another allocation starts where the first one ends."""
    x, _ = upload(bytes(512)), upload(bytes(512))
    launch("measure", x, x + 512)
    show(x, "Q")


def pool():
    x = upload(pack("f", 1), made_by("cuMemAlloc_v2", 1 << 30) + (500 << 20))
    launch("add", x, x + (200 << 20))
    show(x + (200 << 20))


def noise():
    x = upload(os.urandom(3 << 20))
    launch("add", upload(pack("f", 1), x), x)
    show(x)


def conjugate():
    launch("conjugate", upload(pack("4f", 1, 2, 3, 4)))


def distance():
    x = upload(bytes(16))
    launch("distance", upload(pack("Q", x + 12), x))


def mixed():
    launch("mixed", upload(bytes(8)), upload(bytes(4)))


def total():
    launch("total", upload(bytes(4)), blocks=2000)


def cluster():
    x = upload(bytes(4))
    config = pack("7IQQQ", 2, 1, 1, 1, 1, 1, 0, 0, pack("I4x3I", 4, 2, 1, 1), 1)
    call("cuLaunchKernelEx", config, kernel("ranks"), parameters(x), 0)
    show(x, "I")


def maps():
    x, other, y = upload(pack("4f", 1, 2, 3, 4)), upload(pack("4f", 5, 6, 7, 8)), upload(bytes(16))
    at = address(bytes(128))
    shape = pack("Q", 4), pack("Q", 0), pack("I", 4), pack("I", 1)
    call("cuTensorMapEncodeTiled", at, 7, 1, x, *shape, 0, 0, 0, 0)
    launch("map_by_value", y, C.string_at(at, 128))
    show(y, "4f")
    call("cuTensorMapReplaceAddress", at, other)
    launch("map_in_memory", y, upload(C.string_at(at, 128)))
    show(y, "4f")


def graph():
    """A fill and two kernels, whose graph is gone before the launches."""
    x, stream = upload(bytes(8)), made_by("cuStreamCreate", 1)
    call("cuCtxSynchronize")
    call("cuStreamBeginCapture_v2", stream, 0)
    call("cuMemsetD32Async", x + 4, 0x3F800000, 1, stream)
    launch("add", x + 4, x + 4, stream=stream)
    launch("add", x, x, stream=stream)
    captured = C.c_uint64()
    call("cuStreamEndCapture", stream, C.addressof(captured))
    executable = made_by("cuGraphInstantiateWithFlags", captured.value, 0)
    call("cuGraphDestroy", captured.value)
    for _ in range(2):
        call("cuGraphLaunch", executable, stream)
    show(x, "2f")


def updated():
    """A node whose arguments change in the executable."""
    x, y, built = upload(pack("f", 1)), upload(pack("f", 2)), made_by("cuGraphCreate", 0)
    old, new = (
        pack("Q7I4Q", kernel("add"), 1, 1, 1, 1, 1, 1, 0, parameters(at, at), 0, 0, 0)
        for at in (x, y)
    )
    node = made_by("cuGraphAddKernelNode_v2", built, 0, 0, old)
    executable = made_by("cuGraphInstantiateWithFlags", built, 0)
    call("cuGraphExecKernelNodeSetParams_v2", executable, node, new)
    call("cuGraphLaunch", executable, 0)
    show(x)
    show(y)


def guarded(add_other_node, flags=0, change=lambda executable, built, node: None):
    """A graph of a kernel and another node, launched twice."""
    x, built = upload(pack("f", 1)), made_by("cuGraphCreate", 0)
    shape = pack("Q7I4Q", kernel("add"), 1, 1, 1, 1, 1, 1, 0, parameters(x, x), 0, 0, 0)
    node = made_by("cuGraphAddKernelNode_v2", built, 0, 0, shape)
    built = add_other_node(built, pack("Q", node)) or built
    executable = made_by("cuGraphInstantiateWithFlags", built, flags)
    change(executable, built, node)
    for _ in range(2):
        call("cuGraphLaunch", executable, 0)
    show(x)


def with_event():
    event = made_by("cuEventCreate", 0)
    guarded(lambda built, node: made_by("cuGraphAddEventRecordNode", built, node, 1, event) and 0)


def with_host():
    """The host node gets another argument in the executable, and runs once in each launch."""
    calls, nodes = [], []
    function = C.CFUNCTYPE(None, C.c_void_p)(calls.append)
    old, new = (pack("QQ", C.cast(function, C.c_void_p).value, data) for data in (1, 2))
    guarded(
        lambda built, node: nodes.append(made_by("cuGraphAddHostNode", built, node, 1, old)),
        change=lambda executable, *_: call("cuGraphExecHostNodeSetParams", executable, *nodes, new),
    )
    assert calls == [2, 2]


def as_child():
    parent = made_by("cuGraphCreate", 0)
    guarded(lambda built, _: made_by("cuGraphAddChildGraphNode", parent, 0, 0, built) and parent)


def for_device():
    guarded(lambda *_: 0, flags=4)


def replaced():
    guarded(lambda *_: 0, 0, lambda e, built, _: call("cuGraphExecUpdate_v2", e, built, bytes(32)))


def removed():
    guarded(lambda *_: 0, 0, lambda _, __, node: call("cuGraphDestroyNode", node))


def fault():
    launch("add", upload(bytes(4)), 8)
    call("cuCtxSynchronize")


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


call("cuInit", 0)
made_by("cuCtxCreate_v2", 0, 0)
module = made_by("cuModuleLoadData", Path(__file__).with_name("kernels.ptx").read_bytes())
upload(bytes(4))  # so that a replay has other addresses
for scene in sys.argv[1:]:
    if scene in globals():
        globals()[scene]()
    else:
        launch(scene, upload(bytes(4)))
call("cuCtxSynchronize")
