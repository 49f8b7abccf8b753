"""A system call on a negative or closed file descriptor raises OSError, and other invalid integers do too."""

import errno
import mmap
import os
import select
import signal
import socket
import tempfile


def get_error_name(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except OSError as error:
        return errno.errorcode[error.errno]


CALLS = [
    (os.close,),
    (os.dup,),
    (os.dup2, 900),
    (os.fchmod, 0o600),
    (os.fchown, -1, -1),
    (os.fstat,),
    (os.fstatvfs,),
    (os.ftruncate, 0),
    (os.get_blocking,),
    (os.get_inheritable,),
    (os.get_terminal_size,),
    (os.isatty,),
    (os.lseek, 0, 0),
    (os.posix_fadvise, 0, 0, os.POSIX_FADV_NORMAL),
    (os.pread, 1, 0),
    (os.pwrite, b"x", 0),
    (os.read, 1),
    (os.readv, [bytearray(1)]),
    (os.sendfile, 0, 0, 1),
    (os.set_blocking, True),
    (os.set_inheritable, True),
    (os.tcgetpgrp,),
    (os.ttyname,),
    (os.write, b"x"),
    (os.writev, [b"x"]),
    (socket.close,),
    (socket.dup,),
]
# -100 is AT_FDCWD, which is valid only as a directory descriptor.
INVALID_FDS = [-1, -9, -100, -(2**31), 999, 2**31 - 1]
for function, *arguments in CALLS:
    print(function.__name__, {get_error_name(function, fd, *arguments) for fd in INVALID_FDS})

print(get_error_name(os.stat, "relative", dir_fd=-1), os.stat("/", dir_fd=-1) == os.stat("/"))
print(get_error_name(os.listdir, 999), get_error_name(os.chdir, -2), get_error_name(os.utime, -2))
print(get_error_name(mmap.mmap, -2, 1), get_error_name(signal.set_wakeup_fd, -2))
print(get_error_name(select.select, [999], [], [], 0))

closed = socket.socket(socket.AF_UNIX)
closed.close()
for name, *arguments in [
    ("accept",),
    ("bind", ""),
    ("connect", ""),
    ("getpeername",),
    ("getsockname",),
    ("listen",),
    ("recv", 1),
    ("send", b"x"),
    ("setblocking", True),
    ("shutdown", socket.SHUT_RD),
]:
    print(name, get_error_name(getattr(closed, name), *arguments))

with tempfile.TemporaryFile() as file:
    fd = file.fileno()
    print(get_error_name(os.lseek, fd, 0, 9), get_error_name(os.lseek, fd, -1, 0), get_error_name(os.pread, fd, 1, -1))
    print(get_error_name(os.ftruncate, fd, -1), get_error_name(os.posix_fadvise, fd, 0, 0, 99))
print(get_error_name(os.sched_getaffinity, -1), get_error_name(os.timerfd_create, -1))
print(os.major(-1), os.minor(-1), os.makedev(-1, -1))
