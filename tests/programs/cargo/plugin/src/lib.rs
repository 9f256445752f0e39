use std::sync::atomic::{AtomicU32, Ordering};

static RARE: AtomicU32 = AtomicU32::new(0);

#[inline(never)]
fn fifths(number: u32) -> u32 {
    if number % 5 == 0 {
        return RARE.fetch_add(1, Ordering::Relaxed);
    }
    0
}

#[no_mangle]
pub extern "C" fn step(number: u32) -> u32 {
    fifths(number) + 1
}
