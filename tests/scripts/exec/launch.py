"""A program for `ptxfix exec`: launches the kernel k on a float of 10, and prints the result."""

import argparse
import ctypes as C
import struct
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--by", default="data", choices=["data", "file", "library", "link"])
parser.add_argument("--save", type=Path, help="write the result of the link there")
parser.add_argument("--lookup", type=int, help="the flags for cuGetProcAddress")
parser.add_argument("--node", action="store_true", help="launch in a graph")
parser.add_argument("--early", action="store_true", help="allow a programmatic launch")
parser.add_argument("--map", action="store_true", help="pass a tensor map of the floats too")
parser.add_argument("--variable", help="set this float to 5 first, and print it afterwards")
parser.add_argument("--attribute", type=int, help="print this attribute of the kernel too")
for option, default in ("--blocks", 1), ("--threads", 1), ("--shared", 0), ("--cluster", 0):
    parser.add_argument(option, type=int, default=default)
args = parser.parse_args()
cuda = C.CDLL("libcuda.so.1")


def call(name, *arguments):
    """A failure is printed, and the program still exits 0, as careless ones do."""
    function = getattr(cuda, name)
    if args.lookup is not None:
        found, base = C.c_void_p(), name.removesuffix("_v2").encode()
        flags = C.c_uint64(args.lookup)
        assert not cuda.cuGetProcAddress_v2(base, C.byref(found), 12000, flags, None)
        function = C.CFUNCTYPE(C.c_int)(found.value)
    error = function(*arguments)
    if error:
        print(name, "gives", error)
        sys.exit(0)


def made_by(name, *arguments):
    handle = C.c_void_p()
    call(name, C.byref(handle), *arguments)
    return handle


def link():
    state, cubin, size = C.c_void_p(), C.c_void_p(), C.c_size_t()
    call("cuLinkCreate_v2", 0, None, None, C.byref(state))
    for path in args.images:
        ptx = path.read_bytes() + b"\0"
        call("cuLinkAddData_v2", state, 1, ptx, C.c_size_t(len(ptx)), b"input", 0, None, None)
    call("cuLinkComplete", state, C.byref(cubin), C.byref(size))
    if args.save:
        args.save.write_bytes(C.string_at(cubin))
    return cubin


def load():
    path = args.images[0]
    if args.by == "file":
        return made_by("cuModuleLoad", bytes(path))
    if args.by == "library":
        library = made_by("cuLibraryLoadData", path.read_bytes(), None, None, 0, None, None, 0)
        return made_by("cuLibraryGetModule", library)
    return made_by("cuModuleLoadData", link() if args.by == "link" else path.read_bytes())


def tensor_map():
    room = C.create_string_buffer(256)
    aligned = C.c_void_p((C.addressof(room) + 127) & -128)
    size, stride, box, step = C.c_uint64(4), C.c_uint64(), C.c_uint32(4), C.c_uint32(1)
    shape = map(C.byref, (size, stride, box, step))
    call("cuTensorMapEncodeTiled", aligned, 7, 1, memory, *shape, 0, 0, 0, 0)
    return room, aligned


def read(address):
    value = C.c_float()
    call("cuMemcpyDtoH_v2", C.byref(value), address, C.c_size_t(4))
    return f"{value.value:g}"


call("cuInit", 0)
if args.lookup is None:
    made_by("cuCtxCreate_v2", 0, 0)
else:
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
module = load()
kernel = made_by("cuModuleGetFunction", module, b"k")
memory = made_by("cuMemAlloc_v2", C.c_size_t(16))
call("cuMemcpyHtoD_v2", memory, struct.pack("4f", 10, 20, 30, 40), C.c_size_t(16))
if args.variable:
    variable = made_by("cuModuleGetGlobal_v2", None, module, args.variable.encode())
    call("cuMemcpyHtoD_v2", variable, struct.pack("f", 5), C.c_size_t(4))
if args.shared:
    call("cuFuncSetAttribute", kernel, 8, args.shared)

room, map_address = tensor_map() if args.map else (None, None)
parameters = (C.c_void_p * 2)(C.addressof(memory), map_address)
shape = args.blocks, 1, 1, args.threads, 1, 1, args.shared
if args.node:
    graph = made_by("cuGraphCreate", 0)
    node = struct.pack("P7I4P", kernel.value, *shape, C.addressof(parameters), 0, 0, 0)
    made_by("cuGraphAddKernelNode_v2", graph, None, C.c_size_t(), node)
    call("cuGraphLaunch", made_by("cuGraphInstantiateWithFlags", graph, C.c_uint64()), None)
elif args.cluster or args.early:
    setting = (6, 1, 0, 0) if args.early else (4, args.cluster, 1, 1)
    attribute = C.create_string_buffer(struct.pack("I4x3I", *setting), 72)
    config = struct.pack("7I2PI4x", *shape, 0, C.addressof(attribute), 1)
    call("cuLaunchKernelEx", config, kernel, parameters, None)
else:
    call("cuLaunchKernel", kernel, *shape, None, parameters, None)
call("cuCtxSynchronize")

results = [read(memory), *([read(variable)] if args.variable else [])]
if args.attribute is not None:
    results.append(made_by("cuFuncGetAttribute", args.attribute, kernel).value)
print(*results)
if args.by != "library":
    call("cuModuleUnload", module)
