//! Builds the WebAssembly and the native module that the program embeds, so that `cargo install` needs no other step.

#[path = "build/exports.rs"]
mod exports;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const TARGET: &str = "wasm32-wasip1";
/// With this set, as by `make run`, the modules are built together and with the profile `quick`.
const QUICK: &str = "CUPO_QUICK_MODULES";
/// Each is a crate under `crates/` with a profile of the same name, and becomes this file in `OUT_DIR`, less
/// these exports.
const MODULES: [(&str, &str, &str); 2] = [
    ("filter", "cupo.wasm", include_str!("../filter/unused-callbacks.txt")),
    ("simulator", "simulator.wasm", ""),
];
const MANIFESTS: [&str; 8] = [
    "Cargo.toml",
    "Cargo.lock",
    "crates/core/Cargo.toml",
    "crates/edge/Cargo.toml",
    "crates/filter/Cargo.toml",
    "crates/protocol/Cargo.toml",
    "crates/shared-data/Cargo.toml",
    "crates/simulator/Cargo.toml",
];
/// What cargo and clippy set for this build, and would be wrong for a module's.
const HOST_SETTINGS: [&str; 5] =
    ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_BUILD_TARGET"];

fn main() -> ExitCode {
    let built = MODULES.iter().try_for_each(|(name, file, unused)| build_module(name, file, unused));
    match built.and_then(|()| derive_filter_for_bodies()).and_then(|()| build_native_module()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            println!("cargo::error={message}");
            ExitCode::FAILURE
        }
    }
}

fn build_module(name: &str, file: &str, unused: &str) -> Result<(), String> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for manifest in MANIFESTS {
        println!("cargo::rerun-if-changed={}", workspace.join(manifest).display());
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    // A release puts one build of the filter in the programs for all systems, so that it has one SHA-256.
    println!("cargo::rerun-if-env-changed=CUPO_FILTER");
    if let Some(given) = env::var_os("CUPO_FILTER").filter(|_| name == "filter") {
        println!("cargo::rerun-if-changed={}", given.display());
        let copied = std::fs::copy(&given, out_dir.join(file));
        return copied.map(drop).map_err(|error| format!("cannot take the filter from CUPO_FILTER: {error}"));
    }
    require_target()?;

    println!("cargo::rerun-if-env-changed={QUICK}");
    let folder = match env::var_os(QUICK) {
        Some(_) => compile(&MODULES.map(|(name, ..)| name), "quick", TARGET, &workspace, &out_dir),
        None => compile(&[name], name, TARGET, &workspace, &out_dir),
    };
    let built = folder?.join(format!("cupo_{name}.wasm"));
    std::fs::read(&built)
        .and_then(|wasm| {
            exports::renamed(&wasm, |name| usual_name(name, unused)).map_err(std::io::Error::other)
        })
        .and_then(|wasm| std::fs::write(out_dir.join(file), wasm))
        .and_then(|()| watch_sources(&built.with_extension("d"), &workspace))
        .map_err(|error| format!("cannot take the {name} from {}: {error}", built.display()))
}

/// Builds some crates, and gives the folder that they are in.
fn compile(
    names: &[&str],
    profile: &str,
    target: &str,
    workspace: &Path,
    out_dir: &Path,
) -> Result<PathBuf, String> {
    // OUT_DIR is TARGET_DIR/PROFILE/build/PACKAGE/out. The outer cargo holds its own folders' locks, so the
    // modules get another, which the dev, release and clippy builds all share.
    let target_dir = out_dir.ancestors().nth(4).unwrap_or(out_dir).join("embedded");

    let mut cargo = Command::new(env::var_os("CARGO").ok_or("cargo did not set CARGO")?);
    cargo.current_dir(workspace);
    cargo.args(["build", "--target", target, "--profile", profile]);
    cargo.args(names.iter().map(|name| format!("--package=cupo-{name}")));
    cargo.arg("--target-dir").arg(&target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    for setting in HOST_SETTINGS {
        cargo.env_remove(setting);
    }
    if profile == "filter" {
        // With it, memchr looks for a stream's cost sixteen bytes at a time.
        cargo.env("RUSTFLAGS", "-C target-feature=+simd128");
    }
    let status = cargo.status().map_err(|error| format!("cannot run cargo: {error}"))?;
    if !status.success() {
        return Err(format!("the {} did not build; the compiler's messages follow", names.join(" or the ")));
    }
    Ok(target_dir.join(target).join(profile))
}

/// It is left empty in a debug build, and on a system that has none: see `src/module.rs`.
fn build_native_module() -> Result<(), String> {
    let setting = |name| env::var(name).map_err(|_| format!("cargo did not set {name}"));
    let (workspace, out_dir) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), PathBuf::from(setting("OUT_DIR")?));
    let carried = out_dir.join("libcupo.so");
    if setting("PROFILE")? != "release" || !setting("TARGET")?.ends_with("linux-gnu") {
        return std::fs::write(carried, []).map_err(|error| error.to_string());
    }
    let built =
        compile(&["native"], "native", &setting("TARGET")?, &workspace, &out_dir)?.join("libcupo_native.so");
    std::fs::copy(&built, carried)
        .and_then(|_| watch_sources(&built.with_extension("d"), &workspace))
        .map_err(|error| format!("cannot take the native module from {}: {error}", built.display()))
}

/// Envoy looks for no export of the spare name, so the usual filter costs nothing for a reply's body.
const BODY_CALLBACK: [&str; 2] = ["proxy_on_response_body", "bodies_on_response_body"];

fn usual_name<'a>(export: &'a str, unused: &str) -> Option<&'a str> {
    let [callback, spare] = BODY_CALLBACK;
    unused.lines().all(|line| line != export).then_some(if export == callback { spare } else { export })
}

/// From the usual filter, so that one given in `CUPO_FILTER` settles both.
fn derive_filter_for_bodies() -> Result<(), String> {
    fn name(export: &str) -> Option<&str> {
        match export {
            "proxy_on_vm_start" => None,
            "bodies_on_vm_start" => Some("proxy_on_vm_start"),
            _ if export == BODY_CALLBACK[1] => Some(BODY_CALLBACK[0]),
            _ => Some(export),
        }
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    std::fs::read(out_dir.join("cupo.wasm"))
        .and_then(|wasm| exports::renamed(&wasm, name).map_err(std::io::Error::other))
        .and_then(|wasm| std::fs::write(out_dir.join("cupo-bodies.wasm"), wasm))
        .map_err(|error| format!("cannot make the filter that reads bodies: {error}"))
}

/// Cargo lists every source of a module, whichever crate it is in, as a Makefile's rule.
fn watch_sources(rule: &Path, workspace: &Path) -> std::io::Result<()> {
    let rule = std::fs::read_to_string(rule)?.replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", workspace.join(source.replace('\0', " ")).display());
    }
    Ok(())
}

fn require_target() -> Result<(), String> {
    let output = Command::new(env::var_os("RUSTC").ok_or("cargo did not set RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .map_err(|error| format!("cannot run rustc: {error}"))?;
    if Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir() {
        Ok(())
    } else {
        Err(format!("cupo embeds a WebAssembly filter: run `rustup target add {TARGET}` and build again"))
    }
}
