//! The JSON of a release record or of a revision.

#![no_main]

libfuzzer_sys::fuzz_target!(|_json: &[u8]| {
    #[cfg(fuzzing)]
    towline_engine::fuzz_record(_json);
});
