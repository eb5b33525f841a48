//! An allocator that grows the memory by a share of its size.
//!
//! The standard one grows it 64 KiB at a time. V8 counts each growth as a new buffer of the whole size, so once
//! the memory is large each one sets off a full collection of the application's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::arch::wasm32::memory_size;
use std::hint::black_box;

const PAGE: usize = 64 << 10;
/// An eighth, which is not resident until it is used, but counts towards a Worker's 128 MB.
const HEADROOM_DIVISOR: usize = 8;

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same for both.
        with_headroom(|| unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above, and `block` came from `System`.
        with_headroom(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn with_headroom(allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let pages = memory_size::<0>();
    let block = allocate();
    if memory_size::<0>() != pages {
        add_headroom(pages / HEADROOM_DIVISOR + 1);
    }
    block
}

/// Memory is never given back, so a block that is freed at once is left for the next allocations.
#[cold]
fn add_headroom(pages: usize) {
    let Ok(layout) = Layout::array::<u8>(pages * PAGE) else { return };
    // SAFETY: the size is not zero, and the block is freed with its own layout.
    unsafe {
        let block = black_box(System.alloc(layout));
        if !block.is_null() {
            System.dealloc(block, layout);
        }
    }
}
