"""Regenerates docs/profile.png, and the tutorial's output and the hints' gains in docs/profiling.md."""

import argparse
import os
import re
import resource
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from benches.harness.documents import find_region, replace_region

ROOT = Path(__file__).resolve().parent.parent
DOCUMENT_PATH = ROOT / "docs/profiling.md"
HINTS_PATH = ROOT / "tests/profile/hints.py"
SECTIONS = ("tutorial", "screenshot", "hints")
RUN_COUNT = 3
CHROMIUM_OPTIONS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --disable-background-networking "
    "--disable-component-update --hide-scrollbars --window-size=1280,800"
)


def run_commands(region: str, gantry: Path, directory: Path) -> str:
    """Returns `region` with the output of each command, which follows a `$`, replaced by the current output."""
    lines = []
    for command in re.findall(r"^\$ (.*)$", region, re.MULTILINE):
        arguments = [str(gantry), *shlex.split(command)[1:]]
        result = subprocess.run(arguments, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True)
        lines += [f"$ {command}", *(line.rstrip() for line in result.stdout.decode().splitlines())]
    return "\n".join(["```console", *lines, "```"])


def take_screenshot(gantry: Path, directory: Path) -> None:
    subprocess.run([gantry, "--profile=report.html", "examples/invoices.py"], cwd=directory, check=True)
    options = [*CHROMIUM_OPTIONS.split(), *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    options += [f"--user-data-dir={directory / 'chromium'}", f"--screenshot={ROOT / 'docs/profile.png'}"]
    subprocess.run(["chromium", *options, directory / "report.html"], capture_output=True, check=True)


def measure_case(gantry: Path, case: str, version: str) -> tuple[float, bytes]:
    """Returns the least user time of several runs of a case in `hints.py`, and its output."""
    is_jit_off = case.endswith("jit_off") and version == "before"
    environment = {**os.environ, "PYTHON_JIT": "0" if is_jit_off else "1"}
    times = []
    for _ in range(RUN_COUNT):
        start_time = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        output = subprocess.check_output([gantry, HINTS_PATH, case, version], env=environment)
        times.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start_time)
    return min(times), output


def render_hint_gains(gantry: Path) -> str:
    rows = ["| Program | Before | After |", "|---|--:|--:|"]
    for case in subprocess.check_output([gantry, HINTS_PATH], text=True).split():
        (before, expected), (after, actual) = (measure_case(gantry, case, version) for version in ("before", "after"))
        if actual != expected:
            raise SystemExit(f"the fix of {case} changes its output from {expected!r} to {actual!r}")
        if after > 0.8 * before:
            print(f"warning: the hint of {case} gains less than 20%")
        rows.append(f"| `{case}` | {before:.2f} s | {after:.2f} s |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gantry", type=Path, default=ROOT / "target/release/gantry", help="the executable to run")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="regenerate only this section")
    arguments = parser.parse_args()
    gantry, sections, text = arguments.gantry.resolve(), arguments.only or SECTIONS, DOCUMENT_PATH.read_text("utf-8")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        shutil.copytree(ROOT / "examples", directory / "examples")
        if "tutorial" in sections:
            for region in ("report", "comparison"):
                text = replace_region(text, region, run_commands(text[find_region(text, region)], gantry, directory))
        if "screenshot" in sections:
            take_screenshot(gantry, directory)
    if "hints" in sections:
        text = replace_region(text, "hints", render_hint_gains(gantry))
    DOCUMENT_PATH.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
