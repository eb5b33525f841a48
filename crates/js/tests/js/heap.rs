//! How the memory grows.

use std::arch::wasm32::memory_size;
use std::collections::BTreeSet;
use std::hint::black_box;

use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
fn small_blocks_grow_the_memory_in_few_steps() {
    // Never freed, which would leave room that hides another test's growth.
    let sizes = BTreeSet::from_iter((0..8_000).map(|_| {
        black_box(Vec::<u8>::with_capacity(1024).leak());
        memory_size(0)
    }));
    assert!((2..40).contains(&sizes.len()), "8 MB took {} steps", sizes.len());
}
