"""An echo server and its clients on loopback. gevent's Cython modules subclass `greenlet` and call its C API."""

import gevent.monkey

gevent.monkey.patch_all()

import socket  # noqa: E402 - the patches must precede this import

import gevent.server  # noqa: E402
from checks import assert_equal, assert_raises  # noqa: E402


def echo_lines(connection, address):
    with connection.makefile("rb") as lines:
        for line in lines:
            connection.sendall(line)


def send_line(index):
    with socket.create_connection(server.address) as connection, connection.makefile("rb") as lines:
        connection.sendall(b"%d\n" % index)
        return int(lines.readline())


assert gevent.Greenlet.__module__ == "gevent._gevent_cgreenlet"
server = gevent.server.StreamServer(("127.0.0.1", 0), echo_lines)
server.start()
clients = [gevent.spawn(send_line, index) for index in range(10)]
assert_equal([client.get() for client in clients], list(range(10)))
server.stop()
assert_raises(gevent.Timeout, "", gevent.with_timeout, 0.001, gevent.sleep, 60)
assert_equal(gevent.get_hub().threadpool.apply(sum, [[1, 2]]), 3)
