// Tries an unstable feature through the wrapper, as many crates do.
use std::{env, fs, process::Command};

fn main() {
    let folder = env::var("OUT_DIR").unwrap();
    let source = format!("{}/probe.rs", folder);
    fs::write(&source, "#![feature(never_type)]").unwrap();
    let probe = Command::new("env")
        .args(env::var("RUSTC_WRAPPER"))
        .args([&env::var("RUSTC").unwrap(), "-O", "--crate-type=lib", "--out-dir", &folder, &source])
        .output()
        .unwrap();
    let has_unstable = probe.status.success() || env::var("RUSTC_BOOTSTRAP").is_ok();
    println!("cargo:rustc-env=HAS_UNSTABLE={}", has_unstable);
    println!("cargo:rerun-if-changed=build.rs");
}
