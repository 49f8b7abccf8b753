//! Hashes the compiler's source, so that bytecode cached by a different compiler version is rejected.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_path(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|contents| hasher.write(&contents));
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_path(entry, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
        hash_path(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=COMPILER_FINGERPRINT={}", hasher.finish());
    Ok(())
}
