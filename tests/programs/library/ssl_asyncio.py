"""asyncio streams over TLS, with a loopback server."""
import asyncio
import os
import ssl

CERTIFICATES = os.path.join(os.path.dirname(__file__), "certificates")
PAYLOAD = bytes(range(256)) * 1024


async def reverse_payload(reader, writer):
    writer.write((await reader.readexactly(len(PAYLOAD)))[::-1])
    await writer.drain()
    writer.close()


async def main():
    server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server_context.load_cert_chain(f"{CERTIFICATES}/server.pem")
    client_context = ssl.create_default_context(cafile=f"{CERTIFICATES}/authority.pem")
    for context in server_context, client_context:
        context.set_alpn_protocols(["reverse"])
    async with await asyncio.start_server(reverse_payload, "127.0.0.1", 0, ssl=server_context) as server:
        address = server.sockets[0].getsockname()
        reader, writer = await asyncio.open_connection(*address, ssl=client_context)
        print(writer.get_extra_info("ssl_object").selected_alpn_protocol())
        print(writer.get_extra_info("peercert")["subject"])
        writer.write(PAYLOAD)
        print(await reader.read() == PAYLOAD[::-1])
        writer.close()
        await writer.wait_closed()
        try:
            await asyncio.open_connection(*address, ssl=client_context, server_hostname="wrong.test")
        except ssl.SSLCertVerificationError as error:
            print(error.verify_message)


asyncio.run(main())
