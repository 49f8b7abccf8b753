"""Standard library modules can be read through the paths in their `__file__`."""

import json
import os
import pathlib
import shutil

package = pathlib.Path(json.__file__).parent
print(sorted(path.name for path in package.glob("*.py")), package.is_dir(), (package / "tool.py").is_file())
print("os.py" in os.listdir(package.parent), os.path.exists(package / "absent.py"), os.access(json.__file__, os.R_OK))
with open(package / ".." / "json" / "scanner.py") as file:
    print(file.readline(), os.fstat(file.fileno()).st_size == os.path.getsize(package / "scanner.py"))
print(os.path.samefile(json.__file__, package / "__init__.py"), os.path.samefile(json.__file__, package / "tool.py"))
print(pathlib.Path(shutil.copy2(package / "tool.py", "copy.py")).read_bytes() == (package / "tool.py").read_bytes())
os.remove("copy.py")
for operation in lambda: open(package), lambda: open(package / "absent.py"), lambda: os.listdir(json.__file__):
    try:
        operation()
    except OSError as error:
        print(type(error).__name__)
