"""Builds a wheel that installs the executable as the script `gantry`, and prints its path."""

import argparse
import base64
import hashlib
import re
import stat
import subprocess
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path

from tools.harness.cli import REPOSITORY_ROOT, HarnessError, run_main

ARCHITECTURES = {"Advanced Micro Devices X86-64": "x86_64", "AArch64": "aarch64"}
# The libraries of glibc and GCC, which every manylinux platform provides.
SYSTEM_LIBRARY_PATTERN = re.compile(r"(libc|libm|libdl|librt|libpthread|libutil|libgcc_s|ld-linux-[\w-]+)\.so\.\d+")
# The glibc versions that introduced the symbol versions whose names contain no number.
GLIBC_ABI_VERSIONS = {"DT_RELR": 36}


def compute_platform_tag(elf_description: str) -> str:
    """Returns the oldest manylinux tag that can load the executable for which `readelf` printed `elf_description`."""
    machine = re.findall(r"Machine: +(.+)", elf_description)[0]
    if machine not in ARCHITECTURES:
        raise HarnessError(f"no wheel tag is known for the machine {machine!r}")
    for library in re.findall(r"\(NEEDED\).*\[(.+)\]", elf_description):
        if not SYSTEM_LIBRARY_PATTERN.fullmatch(library):
            raise HarnessError(f"the executable needs {library}, which a manylinux wheel cannot depend on")
    minor_versions = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", elf_description)]
    for name in re.findall(r"Name: GLIBC_ABI_(\w+)", elf_description):
        if name not in GLIBC_ABI_VERSIONS:
            raise HarnessError(f"no glibc version is known for GLIBC_ABI_{name}")
        minor_versions.append(GLIBC_ABI_VERSIONS[name])
    if not minor_versions:
        raise HarnessError("the executable is not dynamically linked to glibc")
    return f"manylinux_2_{max(minor_versions)}_{ARCHITECTURES[machine]}"


def format_record_row(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def write_wheel(executable: Path, licence_files: Sequence[Path], platform_tag: str, output_directory: Path) -> Path:
    manifest = tomllib.loads((REPOSITORY_ROOT / "Cargo.toml").read_text("utf-8"))
    version = manifest["workspace"]["package"]["version"]
    # The executable does not use the Python that installs it, so any version of that will do.
    tag = f"py3-none-{platform_tag}"
    metadata_lines = [
        "Metadata-Version: 2.4",
        "Name: gantry",
        f"Version: {version}",
        f"Summary: {manifest['package']['description']}",
        *(f"License-File: {path.name}" for path in licence_files),
        "Description-Content-Type: text/markdown",
        "",
        (REPOSITORY_ROOT / "README.md").read_text("utf-8"),
    ]
    script_name, dist_info = f"gantry-{version}.data/scripts/gantry", f"gantry-{version}.dist-info"
    files = {
        script_name: executable.read_bytes(),
        **{f"{dist_info}/licenses/{path.name}": path.read_bytes() for path in licence_files},
        f"{dist_info}/METADATA": "\n".join(metadata_lines).encode(),
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: gantry\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record_rows = [format_record_row(name, contents) for name, contents in files.items()]
    files[f"{dist_info}/RECORD"] = "".join([*record_rows, f"{dist_info}/RECORD,,\n"]).encode()

    wheel_path = output_directory / f"gantry-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel_path, "w") as wheel:
        for name, contents in files.items():
            # The default timestamp is constant, so the same inputs give the same wheel.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == script_name else 0o644)) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return wheel_path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("licence_files", type=Path, nargs="+")
    options = parser.parse_args()
    command = ["env", "LC_ALL=C", "readelf", "--file-header", "--dynamic", "--version-info", options.executable]
    platform_tag = compute_platform_tag(subprocess.check_output(command, text=True))
    print(write_wheel(options.executable, options.licence_files, platform_tag, options.output_directory))
    return 0


if __name__ == "__main__":
    run_main(main)
