//! Which tests are ignored is fixed when they are compiled, so that is when they must learn of a real node.

fn main() {
    println!("cargo::rerun-if-env-changed=TOWLINE_TEST_KUBECONFIG");
    println!("cargo::rustc-check-cfg=cfg(real_node)");
    if std::env::var_os("TOWLINE_TEST_KUBECONFIG").is_some_and(|path| !path.is_empty()) {
        println!("cargo::rustc-cfg=real_node");
    }
}
