"""Sockets and asyncio streams connect to a server in the same process."""

import asyncio
import os
import select
import socket

left, right = socket.socketpair()
with left, right:
    right.settimeout(0.01)
    try:
        right.recv(1)
    except TimeoutError as error:
        print(error)
    reader, writer = os.pipe()
    socket.send_fds(left, [b"take ", b"this"], [writer])
    print(select.select([left, right], [], [], 5)[0] == [right])
    message, (received,), _, _ = socket.recv_fds(right, 100, 1)
    os.write(received, message)
    print(os.read(reader, 100))


async def echo_uppercase(reader, writer):
    async for line in reader:
        writer.write(line.upper())
    writer.close()


async def main():
    async with await asyncio.start_server(echo_uppercase, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.writelines([b"one\n", b"two\n"])
        writer.write_eof()
        print(await reader.read())
        writer.close()
        await writer.wait_closed()
    print(await asyncio.to_thread(sum, [1, 2]))
    child = await asyncio.create_subprocess_exec("echo", "child", stdout=asyncio.subprocess.PIPE)
    print(await child.communicate(), child.returncode)


asyncio.run(main())
