//! Repairs the kernel's PTX into OUT_DIR, from where the program embeds it.

use std::{env, path::PathBuf, process::Command};

const INPUT: &str = "reverse.ptx";

fn main() {
    println!("cargo:rerun-if-changed={INPUT}");
    println!("cargo:rerun-if-env-changed=PTXFIX");

    let ptxfix = env::var_os("PTXFIX").unwrap_or_else(|| "ptxfix".into());
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(INPUT);
    let done = Command::new(ptxfix)
        .args(["rewrite", "--shared", "tile", INPUT, "-o"])
        .arg(output)
        .output()
        .expect("cannot start ptxfix: put it on PATH, or name it in PTXFIX");

    let messages = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "ptxfix failed:\n{messages}");
    for warning in messages.lines().filter(|line| line.contains(": warning: ")) {
        println!("cargo:warning={warning}");
    }
}
