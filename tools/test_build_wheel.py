import csv
import tempfile
import unittest
import zipfile
from pathlib import Path

from tools.build_wheel import compute_platform_tag, format_record_row, write_wheel
from tools.harness.cli import REPOSITORY_ROOT, HarnessError

ELF_DESCRIPTION = """
  Machine:                           AArch64
 0x0000000000000001 (NEEDED)             Shared library: [libc.so.6]
 0x0000000000000001 (NEEDED)             Shared library: [ld-linux-aarch64.so.1]
  0x0010:   Name: GLIBC_2.9  Flags: none  Version: 2
  0x0020:   Name: GLIBC_2.28  Flags: none  Version: 3
  0x0030:   Name: GLIBC_2.3.4  Flags: none  Version: 4
"""


class BuildWheelTest(unittest.TestCase):
    def test_the_tag_has_the_newest_required_glibc_version(self) -> None:
        self.assertEqual(compute_platform_tag(ELF_DESCRIPTION), "manylinux_2_28_aarch64")
        self.assertEqual(compute_platform_tag(ELF_DESCRIPTION + "Name: GLIBC_ABI_DT_RELR"), "manylinux_2_36_aarch64")

    def test_a_library_outside_manylinux_is_an_error(self) -> None:
        with self.assertRaisesRegex(HarnessError, "libssl.so.3"):
            compute_platform_tag(ELF_DESCRIPTION + "(NEEDED) Shared library: [libssl.so.3]")

    def test_the_record_lists_every_file_and_only_the_script_is_executable(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            wheel_path = write_wheel(Path(__file__), [REPOSITORY_ROOT / "LICENSE"], "linux_x86_64", Path(directory))
            with zipfile.ZipFile(wheel_path) as wheel:
                *names, record_name = wheel.namelist()
                record = wheel.read(record_name).decode()
                self.assertEqual([row[0] for row in csv.reader(record.splitlines())], wheel.namelist())
                for name in names:
                    self.assertIn(format_record_row(name, wheel.read(name)), record)
                    is_executable = bool(wheel.getinfo(name).external_attr >> 16 & 0o111)
                    self.assertEqual(is_executable, name.endswith(".data/scripts/gantry"))
