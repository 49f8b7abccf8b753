"""Native code raises the documented audit events, with CPython's arguments, before it acts."""

import _thread
import array
import fcntl
import gc
import io
import marshal
import mmap
import os
import pickle
import resource
import signal
import socket
import sys
import syslog
import tempfile
import time
import types


class Blocked(Exception):
    pass


class Sample:
    pass


class PathLike:
    def __fspath__(self):
        return "missing"


def function():
    yield


def format_argument(value):
    if isinstance(value, (tuple, list)):
        return f"{type(value).__name__}({', '.join(map(format_argument, value))})"
    if value is None or isinstance(value, (str, bytes, int, float, dict)):
        return repr(value)
    return f"<{type(value).__name__}>"


def hook(event, arguments):
    if event == blocked_event:
        printed_arguments = arguments[PORTABLE_ARGUMENTS.get(event, slice(None))]
        print(event, *map(format_argument, printed_arguments))
        raise Blocked


def check(event, operation, *arguments, **keywords):
    global blocked_event
    blocked_event = event
    try:
        operation(*arguments, **keywords)
    except Blocked:
        pass
    else:
        print(event, "was not raised")
    finally:
        blocked_event = None


blocked_event = None
# The other arguments of these events depend on the implementation or the machine.
PORTABLE_ARGUMENTS = {"builtins.id": slice(0), "code.__new__": slice(1, 6), "import": slice(2)}
BAD_FD = 999
# Greater than the kernel's maximum process ID.
BAD_PID = 1 << 30
code = compile("pass", "<case>", "exec")
generator = function()
frame = sys._getframe()
traceback = types.TracebackType(None, frame, 0, 1)
pickled_global = pickle.dumps(len)
directory = tempfile.TemporaryDirectory()
os.chdir(directory.name)
syslog.setlogmask(syslog.LOG_MASK(syslog.LOG_EMERG))
sys.modules.pop("colorsys", None)
sys.addaudithook(hook)

check("array.__new__", array.array, "b")
check("array.__new__", array.array, "b", [1])
check("builtins.breakpoint", breakpoint)
check("builtins.id", id, None)
check("builtins.input", input)
check("builtins.input", input, "prompt")
check("compile", compile, "1", "<case>", "eval")
check("compile", compile, b"1", "<case>", "eval")
check("compile", eval, " 1")
check("compile", exec, "pass")
check("code.__new__", code.replace, co_name="renamed")
check("exec", exec, code)
check("exec", eval, "1")
check("function.__new__", types.FunctionType, code, {})
check("import", __import__, "colorsys")
check("gc.get_objects", gc.get_objects)
check("gc.get_objects", gc.get_objects, 1)
check("gc.get_referents", gc.get_referents, 1, 2)
check("gc.get_referrers", gc.get_referrers, 1, 2)
check("marshal.dumps", marshal.dumps, 1)
check("marshal.dumps", marshal.dump, 1, io.BytesIO(), 2)
check("marshal.loads", marshal.loads, bytearray(b"N"))
check("marshal.load", marshal.load, io.BytesIO(b"N"))
check("pickle.find_class", pickle.loads, pickled_global)

for name in ["__code__", "__defaults__", "__kwdefaults__"]:
    check("object.__getattr__", getattr, function, name)
check("object.__getattr__", getattr, generator, "gi_code")
check("object.__getattr__", getattr, generator, "gi_frame")
check("object.__getattr__", getattr, frame, "f_code")
check("object.__getattr__", getattr, traceback, "tb_frame")
check("object.__setattr__", setattr, function, "__code__", code)
check("object.__setattr__", setattr, function, "__defaults__", (1,))
check("object.__setattr__", setattr, function, "__kwdefaults__", {})
check("object.__delattr__", setattr, function, "__defaults__", None)
check("object.__delattr__", delattr, function, "__kwdefaults__")
for name in ["__name__", "__qualname__", "__module__", "__doc__"]:
    check("object.__setattr__", setattr, Sample, name, "text")
check("object.__setattr__", setattr, Sample, "__bases__", (object,))
check("object.__setattr__", setattr, Sample, "__type_params__", ())
check("object.__setattr__", setattr, Sample(), "__class__", PathLike)

check("sys._current_exceptions", sys._current_exceptions)
check("sys._current_frames", sys._current_frames)
check("sys._getframe", sys._getframe)
check("sys._getframemodulename", sys._getframemodulename, 1)
check("sys.monitoring.register_callback", sys.monitoring.register_callback, 1, 1, None)
for name in ["firstiter", "finalizer"]:
    check(f"sys.set_asyncgen_hook_{name}", sys.set_asyncgen_hooks, **{name: None})
check("sys.setprofile", sys.setprofile, None)
check("sys.settrace", sys.settrace, None)

check("open", open, PathLike(), "w+")
check("open", open, BAD_FD, "rb")
check("open", io.FileIO, PathLike(), "ab")
check("open", io.open_code, "missing")
check("open", os.open, PathLike(), os.O_WRONLY)
check("os.chdir", os.chdir, PathLike())
check("os.chdir", os.fchdir, BAD_FD)
check("os.chmod", os.chmod, "missing", 0o600)
check("os.chmod", os.fchmod, BAD_FD, 0o600)
check("os.chown", os.chown, "missing", -1, 2, dir_fd=BAD_FD)
check("os.chown", os.fchown, BAD_FD, 1, 2)
check("os.chown", os.lchown, "missing", 1, 2)
check("os.exec", os.execv, "missing", ["name"])
check("os.exec", os.execve, "missing", ("name",), {"A": "1"})
check("os.fork", os.fork)
check("os.forkpty", os.forkpty)
check("os.getxattr", os.getxattr, "missing", "user.a")
check("os.listxattr", os.listxattr)
check("os.removexattr", os.removexattr, "missing", "user.a")
check("os.setxattr", os.setxattr, "missing", "user.a", bytearray(b"value"))
check("os.kill", os.kill, BAD_PID, 0)
check("os.killpg", os.killpg, BAD_PID, 0)
check("os.link", os.link, "a", "b", dst_dir_fd=BAD_FD)
check("os.rename", os.rename, "a", b"b")
check("os.rename", os.replace, "a", "b")
check("os.symlink", os.symlink, "a", "b")
check("os.listdir", os.listdir)
check("os.scandir", os.scandir, PathLike())
check("os.lockf", os.lockf, BAD_FD, os.F_TEST, 1)
check("os.mkdir", os.mkdir, "new")
check("os.posix_spawn", os.posix_spawn, "missing", ["name"], None)
check("os.putenv", os.putenv, "NAME", "value")
check("os.unsetenv", os.unsetenv, "NAME")
check("os.remove", os.remove, "missing")
check("os.remove", os.unlink, "missing")
check("os.rmdir", os.rmdir, "missing")
check("os.system", os.system, "true")
check("os.truncate", os.truncate, "missing", 1)
check("os.truncate", os.truncate, BAD_FD, 1)
check("os.truncate", os.ftruncate, BAD_FD, 1)
check("os.utime", os.utime, "missing", (1, 2))
check("os.utime", os.utime, "missing", ns=(1, 2))

check("fcntl.fcntl", fcntl.fcntl, BAD_FD, fcntl.F_GETFD)
check("fcntl.ioctl", fcntl.ioctl, BAD_FD, 1, b"data")
check("fcntl.flock", fcntl.flock, BAD_FD, fcntl.LOCK_SH)
check("fcntl.lockf", fcntl.lockf, BAD_FD, fcntl.LOCK_SH)
check("fcntl.lockf", fcntl.lockf, BAD_FD, fcntl.LOCK_SH, 1, 2, 1)
check("mmap.__new__", mmap.mmap, -1, 8)
check("mmap.__new__", mmap.mmap, -1, 8, prot=mmap.PROT_READ)
check("mmap.__new__", mmap.mmap, -1, 8, prot=mmap.PROT_WRITE)
check("resource.prlimit", resource.prlimit, 0, resource.RLIMIT_CORE)
check("resource.setrlimit", resource.setrlimit, resource.RLIMIT_CORE, (0, 0))
check("signal.pthread_kill", signal.pthread_kill, 1, 0)
check("time.sleep", time.sleep, 0.5)
check("_thread.start_new_thread", _thread.start_new_thread, len, ("",))
check("_thread.start_joinable_thread", _thread.start_joinable_thread, dict)
check("syslog.openlog", syslog.openlog, "name")
check("syslog.syslog", syslog.syslog, "message")
check("syslog.setlogmask", syslog.setlogmask, 0)
check("syslog.closelog", syslog.closelog)

check("socket.__new__", socket.socket)
check("socket.__new__", socket.socket, fileno=BAD_FD)
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as endpoint:
    check("socket.bind", endpoint.bind, "address")
    check("socket.connect", endpoint.connect, "address")
    check("socket.connect", endpoint.connect_ex, "address")
    check("socket.sendmsg", endpoint.sendmsg, [b""])
    check("socket.sendmsg", endpoint.sendmsg, [b""], [], 0, "address")
    check("socket.sendto", endpoint.sendto, b"", "address")
check("socket.getaddrinfo", socket.getaddrinfo, "127.0.0.1", 80)
check("socket.gethostbyaddr", socket.gethostbyaddr, "127.0.0.1")
check("socket.gethostbyname", socket.gethostbyname, "127.0.0.1")
check("socket.gethostbyname", socket.gethostbyname_ex, "127.0.0.1")
check("socket.gethostname", socket.gethostname)
check("socket.getnameinfo", socket.getnameinfo, ("127.0.0.1", 80), socket.NI_NUMERICHOST)
check("socket.getservbyname", socket.getservbyname, "http")
check("socket.getservbyport", socket.getservbyport, 80, "tcp")
# The kernel rejects a name of this length.
check("socket.sethostname", socket.sethostname, "x" * 65)

os.chdir("/")
directory.cleanup()
