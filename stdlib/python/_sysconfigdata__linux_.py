"""The build variables that `sysconfig` reports, which CPython takes from its Makefile."""

import os
import sys

import _c_headers

_VERSION = "{}.{}".format(*sys.version_info)
_PLATFORM = f"{os.uname().machine}-linux-gnu"
_ABI = f"cpython-{_VERSION.replace('.', '')}-{_PLATFORM}"
_STDLIB_DIRECTORY = f"{sys.base_prefix}/lib/python{_VERSION}"
_HEADER_DIRECTORY = _c_headers.find_header_directory()
_INCLUDE_DIRECTORY = _HEADER_DIRECTORY or f"{sys.base_prefix}/include/python{_VERSION}"
_COMPILER_PREFIX = "" if _HEADER_DIRECTORY else _c_headers.get_wrapper_command() + " "
_OPTIMIZATION_FLAGS = "-DNDEBUG -O3 -Wall"

build_time_vars: dict[str, str | int] = {
    "ABIFLAGS": "",
    "AR": "ar",
    "ARFLAGS": "rcs",
    "BINDIR": os.path.dirname(sys._base_executable),  # type: ignore[attr-defined]
    "BINLIBDEST": _STDLIB_DIRECTORY,
    "CC": f"{_COMPILER_PREFIX}cc",
    "CCSHARED": "-fPIC",
    "CFLAGS": f"-fno-strict-overflow {_OPTIMIZATION_FLAGS}",
    "CONFIG_ARGS": "",
    "CONFINCLUDEPY": _INCLUDE_DIRECTORY,
    "CPPFLAGS": "",
    "CXX": f"{_COMPILER_PREFIX}c++",
    "EXE": "",
    "EXT_SUFFIX": f".{_ABI}.so",
    "HOST_GNU_TYPE": _PLATFORM,
    "INCLUDEPY": _INCLUDE_DIRECTORY,
    "LDCXXSHARED": f"{_COMPILER_PREFIX}c++ -shared",
    "LDFLAGS": "",
    "LDSHARED": f"{_COMPILER_PREFIX}cc -shared",
    "LDVERSION": _VERSION,
    "LIBDEST": _STDLIB_DIRECTORY,
    "LIBDIR": f"{sys.base_prefix}/lib",
    "LIBPYTHON": "",
    "MACHDEP": sys.platform,
    "MULTIARCH": "",
    "OPT": _OPTIMIZATION_FLAGS,
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "Py_GIL_DISABLED": 0,
    "SHLIB_SUFFIX": ".so",
    "SIZEOF_LONG": 8,
    "SIZEOF_SIZE_T": 8,
    "SIZEOF_VOID_P": 8,
    "SIZEOF_WCHAR_T": 4,
    "SOABI": _ABI,
    "TZPATH": "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo",
    "VERSION": _VERSION,
    "WHEEL_PKG_DIR": "",
    "WITH_DOC_STRINGS": 1,
    "exec_prefix": sys.base_exec_prefix,
    "prefix": sys.base_prefix,
}
