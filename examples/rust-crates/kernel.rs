//! A kernel that calls the crate `wave`, and `sinf` too.
#![feature(no_core, lang_items, abi_ptx, link_llvm_intrinsics, intrinsics, rustc_attrs, auto_traits)]
#![no_core]
#![no_builtins]
#![allow(internal_features, dead_code)]

#[path = "../rust/bare.rs"]
mod bare;
impl bare::Copy for f32 {}
impl bare::Copy for *mut f32 {}

extern "C" {
    fn sinf(x: f32) -> f32;
    fn sine_of_sine(x: f32) -> f32;

    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    fn thread_index() -> u32;
}

#[no_mangle]
pub unsafe extern "ptx-kernel" fn three_sines(values: *mut f32) {
    let value: *mut f32 = bare::offset(values, thread_index() as isize);
    *value = sine_of_sine(sinf(*value));
}
