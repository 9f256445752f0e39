use std::sync::atomic::{AtomicU32, Ordering};

pub static RARE: AtomicU32 = AtomicU32::new(0);

pub trait Tally {
    fn tally(&self, number: u32);
}

pub struct Eighths;

impl Tally for Eighths {
    #[inline(never)]
    fn tally(&self, number: u32) {
        if number % 8 == 0 {
            RARE.fetch_add(1, Ordering::Relaxed);
        }
    }
}
