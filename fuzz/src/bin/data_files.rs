//! Dotenv, YAML and JSON files of a Secret, plain or encrypted by SOPS.

#![no_main]

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let Ok(folder) = tempfile::tempdir() else { return };
    for (key, name) in [("from", "data.env"), ("from", "data.yaml"), ("files", "data.bin")] {
        let path = folder.path().join(name);
        assert!(std::fs::write(&path, content).is_ok());
        towline_fuzz::render(format!("secrets: {{web: {{{key}: [{path:?}]}}}}").as_bytes());
    }
});
