//! The parsers of single values.

#![no_main]

use towline_engine::PortSpec;
use towline_render::internal::{Quantity, parse_duration};
use towline_render::{ReadyRule, yaml};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (parse_duration(text), text.parse::<ReadyRule>(), text.parse::<PortSpec>(), text.parse::<Quantity>());
    let quoted = yaml::to_string(&text.replace('\n', " ").into());
    for place in [
        "workloads:\n  web:\n    image: a\n    ports:\n      - ",
        "workloads:\n  web:\n    image: a\n    network:\n      to:\n        - endpoint: ",
        "gateway: {class: a}\nroutes:\n  web:\n    rules:\n      - to:\n          - endpoints:\n              - ",
        "inputs: {a: b}\nconfigs:\n  web:\n    values:\n      key: ",
    ] {
        towline_fuzz::render(format!("{place}{quoted}").as_bytes());
    }
});
