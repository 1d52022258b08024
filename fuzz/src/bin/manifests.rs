//! YAML and JSON. Whatever is read must read the same once it has been written.

#![no_main]

use towline_render::yaml;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for value in yaml::parse(text, "input").into_iter().flatten() {
        assert_eq!(yaml::parse(&yaml::to_string(&value), "output"), Ok(vec![value]));
    }
    towline_fuzz::render(text.as_bytes());
});
