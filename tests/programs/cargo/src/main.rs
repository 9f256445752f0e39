// A program with a library, a shared library, a procedural macro and a build script.
use std::ffi::CString;
use std::os::raw::{c_char, c_int};
use words::Tally;

extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> usize;
    fn dlsym(library: usize, name: *const c_char) -> Option<extern "C" fn(u32) -> u32>;
}

const RTLD_NOW: c_int = 2;

#[inline(never)]
fn generic<T: Tally>(counter: &T, number: u32) {
    if number % 4 != 1 {
        counter.tally(number);
    }
}

fn main() {
    let path = std::env::current_exe().unwrap().with_file_name("libplugin.so");
    let path = CString::new(path.to_str().unwrap()).unwrap();
    let step = unsafe { dlsym(dlopen(path.as_ptr(), RTLD_NOW), b"step\0".as_ptr().cast()) }.unwrap();
    let mut sum = 0;
    for number in 0..macros::rounds!() {
        generic(&words::Eighths, number);
        sum += step(number);
    }
    println!("{} {:?} {}", sum, words::RARE, env!("HAS_UNSTABLE"));
}
