"""Addresses of Linux's own socket families. A family that the kernel or the sandbox refuses is skipped."""

import contextlib
import socket


def assert_raises(expected_class, function, *arguments):
    try:
        function(*arguments)
    except expected_class:
        return
    raise AssertionError(f"{function.__name__}{arguments} did not raise {expected_class.__name__}")


def check_netlink(receiver):
    assert_raises(TypeError, receiver.bind, 1)
    assert_raises(TypeError, receiver.bind, (1,))
    receiver.bind((0, 0))
    with socket.socket(receiver.family, receiver.type, receiver.proto) as sender:
        sender.sendto(b"message", receiver.getsockname())
        assert receiver.recvfrom(16) == (b"message", sender.getsockname())


def check_packet(endpoint):
    experimental_protocol = 0x88B5
    assert_raises(OverflowError, endpoint.bind, ("lo", 1 << 16))
    assert_raises(ValueError, endpoint.bind, ("lo", 1, 0, 0, bytes(9)))
    assert_raises(OSError, endpoint.bind, ("missing", 1))
    endpoint.bind(("lo", experimental_protocol))
    assert endpoint.getsockname() == ("lo", experimental_protocol, socket.PACKET_HOST, 772, bytes(6))


def check_vsock(endpoint):
    assert_raises(TypeError, endpoint.bind, (1,))
    assert endpoint.getsockname() == (socket.VMADDR_CID_ANY, socket.VMADDR_PORT_ANY)
    endpoint.setsockopt(socket.AF_VSOCK, socket.SO_VM_SOCKETS_BUFFER_MAX_SIZE, 1 << 33)
    assert endpoint.getsockopt(socket.AF_VSOCK, socket.SO_VM_SOCKETS_BUFFER_MAX_SIZE) == 1 << 33


def check_algorithm(endpoint):
    assert_raises(ValueError, endpoint.bind, ("x" * 14, "sha256"))
    endpoint.bind(("hash", "sha256"))
    with endpoint.accept()[0] as operation:
        operation.sendall(b"abc")
        assert operation.recv(32).hex().startswith("ba7816bf")


def check_can(endpoint):
    assert_raises(TypeError, endpoint.bind, "")
    endpoint.bind(("",))
    assert endpoint.getsockname() == ("",)


for check, parameters in [
    (check_netlink, (socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_USERSOCK)),
    (check_packet, (socket.AF_PACKET, socket.SOCK_RAW)),
    (check_vsock, (socket.AF_VSOCK, socket.SOCK_STREAM)),
    (check_algorithm, (socket.AF_ALG, socket.SOCK_SEQPACKET)),
    (check_can, (socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW)),
]:
    endpoint = None
    with contextlib.suppress(OSError):
        endpoint = socket.socket(*parameters)
    if endpoint:
        with endpoint:
            check(endpoint)

# Addresses are parsed by the declared family, so a Unix socket reaches each parser, and its kernel side rejects them.
for family, protocol, valid_address, invalid_address in [
    (socket.AF_TIPC, 0, (socket.TIPC_ADDR_NAME, 2000, 1, 0), (9, 1, 2, 3)),
    (socket.AF_CAN, socket.CAN_ISOTP, ("lo", 1, 2), ("lo",)),
    (socket.AF_ALG, 0, ("hash", "sha256", 0, 0), ("hash",)),
    (socket.AF_RDS, 0, ("127.0.0.1", 0), "127.0.0.1"),
]:
    with socket.socket(family, socket.SOCK_STREAM, protocol, socket.socket(socket.AF_UNIX).detach()) as endpoint:
        assert_raises(TypeError, endpoint.bind, invalid_address)
        assert_raises(OSError, endpoint.bind, valid_address)

with socket.socket(socket.AF_UNIX) as endpoint:
    assert_raises(OSError, endpoint.sendmsg_afalg)
interfaces = socket.if_nameindex()
print((socket.if_nametoindex("lo"), "lo") in interfaces)
print(all(socket.if_indextoname(index) == name for index, name in interfaces))
