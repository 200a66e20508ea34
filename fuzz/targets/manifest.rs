#![no_main]

libfuzzer_sys::fuzz_target!(init: rowdiff::fuzz::abort_on_our_panics(), |input: &[u8]| {
    rowdiff::fuzz::manifest(input);
});
