"""Prints the licence texts of every crate that the executable is built from, including the C libraries they bundle."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

LICENCE_FILE_PATTERN = re.compile(r"(\w+-)?(licen[cs]e|copying|notice).*", re.IGNORECASE)
# A bundled library has its licence file in its own top directory.
SEARCH_PATTERNS = ("*", "*/*", "*/*/*")


def list_dependencies() -> list[dict[str, Any]]:
    """Returns the metadata of the root package's transitive dependencies from registries, without test-only ones."""
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    command = ["cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}"]
    metadata = json.loads(subprocess.check_output(command))
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    pending, reached = [metadata["resolve"]["root"]], set()
    while pending:
        if (package_id := pending.pop()) not in reached:
            reached.add(package_id)
            edges = nodes[package_id]["deps"]
            pending += [edge["pkg"] for edge in edges if any(kind["kind"] != "dev" for kind in edge["dep_kinds"])]
    return [package for package in metadata["packages"] if package["id"] in reached and package["source"]]


def main() -> None:
    for package in list_dependencies():
        root = Path(package["manifest_path"]).parent
        print(f"==== {package['name']} {package['version']}: {package['license'] or package['license_file']}")
        # Some crates include no licence file, and this is their only attribution.
        print(*package["authors"], package["repository"] or "", "", sep="\n", flush=True)
        for path in sorted(path for pattern in SEARCH_PATTERNS for path in root.glob(pattern)):
            if path.is_file() and LICENCE_FILE_PATTERN.fullmatch(path.name):
                sys.stdout.buffer.write(f"---- {path.relative_to(root)}\n\n".encode() + path.read_bytes() + b"\n")


if __name__ == "__main__":
    main()
