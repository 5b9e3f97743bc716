//! A prefix sum over one block. Rust cannot name shared memory, so `partial` is declared as an
//! extern array, and ptxfix moves it.
#![feature(no_core, lang_items, abi_ptx, link_llvm_intrinsics, intrinsics, rustc_attrs, auto_traits)]
#![no_core]
#![allow(internal_features)]

mod bare;
use bare::{offset, saturating_sub, wrapping_add, wrapping_sub};

extern "C" {
    static mut partial: [u32; 0];

    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    fn thread_index() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ntid.x"]
    fn block_size() -> u32;
    #[link_name = "llvm.nvvm.barrier0"]
    fn sync_threads();
}

unsafe fn slot(array: *mut u32, index: u32) -> *mut u32 {
    offset(array, index as isize)
}

/// Needs four bytes of dynamic shared memory for each thread.
#[no_mangle]
pub unsafe extern "ptx-kernel" fn prefix_sum(values: *mut u32) {
    let shared = &raw mut partial as *mut u32;
    let thread = thread_index();
    let mut sum = *slot(values, thread);
    let mut stride = 1;
    loop {
        if let 0 = saturating_sub(block_size(), stride) {
            break;
        }
        *slot(shared, thread) = sum;
        sync_threads();
        if let 0 = saturating_sub(stride, thread) {
            sum = wrapping_add(sum, *slot(shared, wrapping_sub(thread, stride)));
        }
        sync_threads();
        stride = wrapping_add(stride, stride);
    }
    *slot(values, thread) = sum;
}
