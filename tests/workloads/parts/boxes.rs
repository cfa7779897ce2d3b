// SPDX-License-Identifier: GPL-2.0-or-later
// Leaks ten vectors of 1,000 bytes.
mod shop {
    #[inline(never)]
    pub fn stock() -> usize {
        let items: Vec<u8> = Vec::with_capacity(1000);
        let address = items.as_ptr() as usize;
        std::mem::forget(items);
        address
    }
}

fn main() {
    for _ in 0..10 {
        println!("{:x}", shop::stock());
    }
}
