//! A library for the GPU, which takes `sinf` from libm as it would on the host.
#![feature(no_core, lang_items, intrinsics, rustc_attrs, auto_traits)]
#![no_core]
#![no_builtins]
#![allow(internal_features, dead_code)]

#[path = "../rust/bare.rs"]
mod bare;
impl bare::Copy for f32 {}

extern "C" {
    fn sinf(x: f32) -> f32;
}

#[no_mangle]
pub unsafe extern "C" fn sine_of_sine(x: f32) -> f32 {
    sinf(sinf(x))
}
