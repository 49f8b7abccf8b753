"""Identifies the build, the peers and the machine that a result comes from."""

import hashlib
import os
import platform
import re
from pathlib import Path

from tools.harness.cli import REPOSITORY_ROOT, HarnessError
from tools.harness.process import Command, run_checked

from .measure import Pythons
from .results import CPYTHON, GANTRY, PYPY, Provenance

VERSION_SOURCE = "import sys; print(*sys.implementation.version[:3], sep='.')"


def collect_provenance(pythons: Pythons, commit: str, run_count: int) -> Provenance:
    executable, *gantry_options = pythons[GANTRY]
    peers = [name for name in (CPYTHON, PYPY) if name in pythons]
    return {
        "commit": commit,
        "executable_sha256": hashlib.sha256(Path(executable).read_bytes()).hexdigest(),
        "gantry_options": gantry_options,
        "peer_versions": {name: _read_output([*pythons[name], "-c", VERSION_SOURCE]) for name in peers},
        "processor": _describe_processor(),
        "run_count": run_count,
    }


def get_checkout_commit() -> str:
    """Returns HEAD, with "-dirty" if a tracked file differs. Markdown is ignored, since --update-docs changes it."""
    if not (REPOSITORY_ROOT / ".git").exists():
        raise HarnessError(f"{REPOSITORY_ROOT} is not a Git checkout: pass --commit")
    changes = _read_output(["git", "status", "--porcelain", "--untracked-files=no", "--", ":!*.md"])
    return _read_output(["git", "rev-parse", "--short", "HEAD"]) + ("-dirty" if changes else "")


def _describe_processor() -> str:
    model = re.search(r"(?m)^model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else 'unknown model'} ({platform.machine()}, {len(os.sched_getaffinity(0))} cores)"


def _read_output(command: Command) -> str:
    return run_checked(command, REPOSITORY_ROOT, timeout=60).strip()
