//! The allocator, and how a server that has nothing to do gives its memory back.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The least memory that is given back at once while idle, in KiB.
const IDLE_PURGE_KIB: std::ffi::c_long = 64;

/// The allocator returns memory only when it is used, and only whole huge pages, of which a few live objects pin many.
/// So while idle the process does without those.
pub fn set_idle(is_idle: bool) {
    allow_huge_pages(!is_idle);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, if is_idle { IDLE_PURGE_KIB } else { 0 });
    if is_idle {
        mimalloc::collect(true);
    }
}

/// Otherwise the kernel would fill the gaps again, to make huge pages of what is left.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn allow_huge_pages(are_allowed: bool) {
    let unused: libc::c_ulong = 0;
    // SAFETY: This sets a flag of the process, and takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, libc::c_ulong::from(!are_allowed), unused, unused, unused) };
}

#[cfg(not(target_os = "linux"))]
fn allow_huge_pages(_: bool) {}
