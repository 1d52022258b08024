//! A `towline.yaml`, with its references, ports, endpoints and field paths.

#![no_main]

use towline_render::Facts;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((app, _)) = towline_fuzz::render(input) {
        let _ = app.variables(&[], &Facts::default());
        let _ = app.explain("web", &Facts::default());
    }
});
