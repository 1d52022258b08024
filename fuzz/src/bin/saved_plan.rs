//! The file that `plan --out` writes.

#![no_main]

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    if let Ok(plan) = towline_engine::SavedPlan::parse(json, "input") {
        let _ = (plan.header(), plan.files());
    }
});
