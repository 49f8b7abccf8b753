"""Runs a client program on a Dask cluster or on PySpark in local mode. Every server listens only on loopback."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from .cli import HarnessError, require_executable
from .installer import install_requirements
from .process import Command, run_command

ENGINES = ["dask", "spark"]
WORKER_COUNT = 2
TIMEOUT_SECONDS = 900
LOOPBACK = "127.0.0.1"
# Without a dashboard, Dask still serves metrics at the dashboard's address.
DASK_SERVER_OPTIONS = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
SPARK_SETTINGS = {
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": WORKER_COUNT,
}


def run_client(engine: str, program: Command, *, client: Command, worker: Command) -> str:
    """Runs `program` on the Python `client`, with `engine`'s workers on the Python `worker`, and returns its output.

    A Dask program connects with `Client(scheduler_file="scheduler.json")`.
    """
    requirements = Path(__file__).with_name("requirements") / f"{engine}.txt"
    variables = {"PYTHONPATH": str(install_requirements(requirements, pure_python=False))}
    with tempfile.TemporaryDirectory(prefix=f"{engine}-") as directory_name, contextlib.ExitStack() as stack:
        directory = Path(directory_name)
        if engine == "dask":
            variables["DASK_TEMPORARY_DIRECTORY"] = directory_name
            stack.enter_context(_start_dask_cluster(worker, directory, variables))
        else:
            variables |= _configure_spark(worker, directory)
        result = run_command([*client, *program], directory, TIMEOUT_SECONDS, variables)
        if result.status != 0:
            logs = "".join(path.read_text(errors="replace") for path in directory.glob("*.log"))
            raise HarnessError(f"the {engine} client failed ({result.format_failure()})\n{logs}{result.stderr}")
        return result.stdout


@contextlib.contextmanager
def _start_dask_cluster(python: Command, directory: Path, variables: Mapping[str, str]) -> Iterator[None]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {**variables}
    options = [*DASK_SERVER_OPTIONS, "--scheduler-file", "scheduler.json"]
    scheduler_arguments = ["-m", "distributed.cli.dask_scheduler", *options, "--port", "0"]
    worker_arguments = ["-m", "distributed.cli.dask_worker", *options, "--no-nanny", "--nthreads", "1"]
    with (directory / "cluster.log").open("w") as log, contextlib.ExitStack() as stack:
        for arguments in [scheduler_arguments, *[worker_arguments] * WORKER_COUNT]:
            command = [*python, *arguments]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
            )
            stack.callback(process.kill)
        yield


def _configure_spark(python: Command, directory: Path) -> dict[str, str]:
    """Returns the environment variables that make PySpark run its workers on `python`."""
    require_executable("java", "PySpark needs Java 17 or later")
    # PYSPARK_PYTHON cannot include options.
    launcher = directory / "python"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, python))} "$@"\n')
    launcher.chmod(0o755)
    settings = {**SPARK_SETTINGS, "spark.local.dir": directory}
    options = [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    # The second number is how often a task is attempted.
    master = f"local[{WORKER_COUNT},2]"
    return {
        "PYSPARK_PYTHON": str(launcher),
        "PYSPARK_SUBMIT_ARGS": shlex.join(["--master", master, *options, "pyspark-shell"]),
        "SPARK_LOCAL_IP": LOOPBACK,
    }
