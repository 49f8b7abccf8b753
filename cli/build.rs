//! Links the executable at a fixed address: relocating its tables would take a third of the start-up time.
//! Exports the C API's symbols to extension modules.

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let get_target_config = |part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if get_target_config("OS") == "linux"
        && get_target_config("ENV") == "gnu"
        && !get_target_config("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // `-rdynamic` would also export the C libraries, in place of the copies that wheels bundle.
        for pattern in ["Py*", "_Py*"] {
            println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
        }
    }
}
