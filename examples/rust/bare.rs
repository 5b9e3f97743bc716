//! The little of `core` that the kernel needs, so that it builds without the target's library.

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "copy"]
pub trait Copy {}
#[lang = "sync"]
pub unsafe trait Sync {}
#[lang = "freeze"]
pub unsafe auto trait Freeze {}
#[lang = "drop_glue"]
unsafe fn drop_glue<T: PointeeSized>(_value: &mut T) {}

impl Copy for u32 {}
impl Copy for isize {}
impl Copy for *mut u32 {}

#[rustc_intrinsic]
pub unsafe fn offset<Pointer, Distance>(pointer: Pointer, distance: Distance) -> Pointer;
#[rustc_intrinsic]
pub fn wrapping_add<T: Copy>(left: T, right: T) -> T;
#[rustc_intrinsic]
pub fn wrapping_sub<T: Copy>(left: T, right: T) -> T;
#[rustc_intrinsic]
pub fn saturating_sub<T: Copy>(left: T, right: T) -> T;
