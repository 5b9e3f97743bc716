//! Prints the repaired PTX. A real program would hand it to the CUDA driver.

const KERNEL: &str = include_str!(concat!(env!("OUT_DIR"), "/reverse.ptx"));

fn main() {
    print!("{KERNEL}");
}
