"""TLS over memory buffers: certificates, callbacks, sessions, pre-shared keys and the errors of each."""
import os
import ssl
import sys
import tempfile

CERTIFICATES = os.path.join(os.path.dirname(__file__), "certificates")
AUTHORITY = f"{CERTIFICATES}/authority.pem"


def create_contexts(name="server"):
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(f"{CERTIFICATES}/{name}.pem")
    return ssl.create_default_context(cafile=AUTHORITY), server_context


def connect_pair(client_context, server_context, hostname="localhost", session=None):
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(to_client, to_server, server_hostname=hostname, session=session)
    server = server_context.wrap_bio(to_server, to_client, server_side=True)
    for endpoint in [client, server] * 3:
        try:
            endpoint.do_handshake()
        except ssl.SSLWantReadError:
            pass
    return client, server, to_client


def print_error(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        print(type(error).__name__, getattr(error, "reason", None), str(error).split(" (_ssl.c")[0])


client_context, server_context = create_contexts()
client, server, to_client = connect_pair(client_context, server_context)
print(client.version(), client.getpeercert(), client_context.cert_store_stats())
print(len(client.get_verified_chain()), client.get_unverified_chain() == [client.getpeercert(True)])
print(client.get_channel_binding() == server.get_channel_binding())
print_error(client.read)
buffer = bytearray(4)
print(server.write(b"abcdefg"), client.read(9, buffer), buffer, client.pending(), client.read(1 << 30))
print(connect_pair(client_context, server_context, session=client.session)[0].session_reused)
print_error(connect_pair, *create_contexts(), session=client.session)
to_client.write_eof()
print_error(client.read)

# A bulk transfer delivers every byte that precedes a damaged record, and then reports the damage.
payload = bytes(range(256)) * 64 * 6
for is_damaged in False, True:
    client, server, to_client = connect_pair(client_context, server_context)
    for message in payload, b"short", payload:
        server.write(message)
    encrypted = bytearray(to_client.read())
    encrypted[-1] ^= is_damaged
    to_client.write(encrypted)
    received = bytearray()
    try:
        while True:
            received += client.read(1 << 18)
    except ssl.SSLError as error:
        print(type(error).__name__, error.reason, len(received), (payload + b"short" + payload).startswith(received))

# The server selects a certificate by name, or rejects the name.
other_context = create_contexts("other")[1]
server_context.sni_callback = lambda connection, name, context: setattr(connection, "context", other_context)
print(connect_pair(client_context, server_context, "other.test")[0].getpeercert()["subjectAltName"])
sys.unraisablehook = lambda details: print("unraisable", details.exc_type.__name__)
for callback in lambda *args: ssl.ALERT_DESCRIPTION_ACCESS_DENIED, lambda *args: 1 / 0:
    server_context.sni_callback = callback
    print_error(connect_pair, client_context, server_context)

# Post-handshake authentication.
client_context, server_context = create_contexts()
client_context.load_cert_chain(f"{CERTIFICATES}/client.pem", password=bytearray(b"secret"))
server_context.load_verify_locations(cadata=client_context.get_ca_certs(binary_form=True)[0])
server_context.verify_mode = ssl.CERT_REQUIRED
client_context.post_handshake_auth = server_context.post_handshake_auth = True
client, server, _ = connect_pair(client_context, server_context)
print(server.getpeercert(), server.verify_client_post_handshake())
print(server.write(b"?"), client.read(), client.write(b"!"), server.read(), server.getpeercert()["serialNumber"])

# The message callback and the key log.
client_context, server_context = create_contexts()
sent_messages = []
client_context._msg_callback = lambda connection, direction, version, content_type, message_type, data: (
    direction == "write" and content_type.name == "HANDSHAKE" and sent_messages.append(message_type.name)
)
with tempfile.NamedTemporaryFile("r") as key_log:
    server_context.keylog_filename = key_log.name
    connect_pair(client_context, server_context)
    print(sent_messages, sorted(line.split()[0] for line in key_log))
client_context._msg_callback = lambda *args: 1 / 0
print_error(connect_pair, client_context, server_context)

# A callback inspects and reconfigures the objects that are calling it.
client_context, server_context = create_contexts()


def reconfigure_context(connection, name, context):
    context.sni_callback = None
    context.load_cert_chain(f"{CERTIFICATES}/other.pem")
    print(name, connection.version(), connection.pending(), connection.server_side)


server_context.sni_callback = reconfigure_context
print(connect_pair(client_context, server_context)[0].getpeercert()["serialNumber"])

# Pre-shared keys.
client_context, server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
for context in client_context, server_context:
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("PSK-AES128-GCM-SHA256")
client_context.set_psk_client_callback(lambda hint: (hint.upper(), b"key"))
server_context.set_psk_server_callback({"HINT": b"key"}.get, "hint")
print(connect_pair(client_context, server_context)[0].cipher())

# Files that cannot be loaded. OpenSSL copies a path to its error queue, even if the path is not UTF-8.
for load in client_context.load_verify_locations, client_context.load_cert_chain:
    print_error(load, os.fsencode(CERTIFICATES) + b"/\xff")
    print_error(load, __file__)
print_error(client_context.load_cert_chain, f"{CERTIFICATES}/server.pem", f"{CERTIFICATES}/other.pem")
for password in "wrong", lambda: 1, "x" * 2000:
    print_error(client_context.load_cert_chain, f"{CERTIFICATES}/client.pem", password=password)
