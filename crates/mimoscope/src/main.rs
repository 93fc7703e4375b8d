//! The `mimoscope` program. The subcommands are listed in `lib.rs`.

/// Just under the largest block whose release raises glibc's `M_MMAP_THRESHOLD`; see mallopt(3).
const RETAINED_BYTES: usize = (32 << 20) - (1 << 16);

fn main() -> std::process::ExitCode {
    // The allocator then reuses sample buffers instead of unmapping them, which would cost a page
    // fault for every 4 KiB of each. No page of this block is touched.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(RETAINED_BYTES)));
    mimoscope::run()
}
