//! Zig gives `mode` the type .u2, which PTX lacks, and leaves `sinf` for someone else to supply.
const Mode = enum { keep, sine, negate };

var mode: Mode = .sine;

extern fn sinf(x: f32) f32;

export fn set_mode(wanted: u8) callconv(.nvptx_kernel) void {
    mode = @enumFromInt(wanted);
}

export fn apply(values: [*]addrspace(.global) f32) callconv(.nvptx_kernel) void {
    const value = &values[@workItemId(0)];
    value.* = switch (mode) {
        .keep => value.*,
        .sine => sinf(value.*),
        .negate => -value.*,
    };
}
