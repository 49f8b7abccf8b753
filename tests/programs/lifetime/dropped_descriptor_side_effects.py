"""Dropping a file or socket releases its lock, port and write access, and delivers its buffered data and EOF."""

import errno
import fcntl
import os
import select
import socket
import subprocess
import tempfile


def lock_file_again(path):
    fcntl.flock(stream := open(path, "w"), fcntl.LOCK_EX)
    del stream
    with open(path) as stream:
        return fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB) is None

def bind_port_again(path):
    address = socket.create_server(("127.0.0.1", 0)).getsockname()
    with socket.create_server(address) as server:
        return server.getsockname() == address

def execute_written_script(path):
    open(path, "w").write("#!/bin/sh\nexit 7\n")
    os.chmod(path, 0o700)
    return subprocess.run([path]).returncode

def read_pipe_data(path):
    read_descriptor, write_descriptor = os.pipe()
    open(write_descriptor, "wb").write(b"data")
    return os.read(read_descriptor, 10) if select.select([read_descriptor], [], [], 60)[0] else "timeout"

def read_socket_eof(path):
    peer = socket.socketpair()[0]
    return peer.recv(10) if select.select([peer], [], [], 60)[0] else "timeout"

with tempfile.TemporaryDirectory() as directory:
    for check in lock_file_again, bind_port_again, execute_written_script, read_pipe_data, read_socket_eof:
        try:
            print(check.__name__, check(os.path.join(directory, check.__name__)))
        except OSError as error:
            print(check.__name__, errno.errorcode[error.errno])
