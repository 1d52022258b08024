//! Lets the tests that compare with public data count as ignored where that data is not beside the workspace.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_data)");
    println!("cargo::rerun-if-changed=build.rs");
    let data = "../../../shared/data/online-boutique.yaml";
    // Watching a path that does not exist would rebuild the crate every time.
    if std::path::Path::new(data).exists() {
        println!("cargo::rerun-if-changed={data}");
        println!("cargo::rustc-cfg=shared_data");
    }
}
