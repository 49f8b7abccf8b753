"""TLS over loopback sockets: verification, client certificates, ALPN, timeouts, signals and concurrent use."""
import os
import signal
import socket
import ssl
import threading

CERTIFICATES = os.path.join(os.path.dirname(__file__), "certificates")
AUTHORITY = f"{CERTIFICATES}/authority.pem"


def create_server_context(name="server"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{CERTIFICATES}/{name}.pem")
    return context


def echo_data(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def send_greeting(connection):
    connection.sendall(b"hello")
    return connection.selected_alpn_protocol(), connection.recv(5)


def run_exchange(label, server_context, client_context, hostname="localhost", serve=echo_data, use=send_greeting):
    """Prints the result of `use` on a client's connection, and that of `serve` on the server's."""
    server_results = []

    def run_server():
        try:
            with server_context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                server_results.append(serve(connection))
        except OSError:
            server_results.append("failed")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=run_server)
        thread.start()
        try:
            plain_socket = socket.create_connection(listener.getsockname())
            with client_context.wrap_socket(plain_socket, server_hostname=hostname) as connection:
                result = use(connection)
        except ssl.SSLCertVerificationError as error:
            result = error.library, error.reason, error.verify_code, str(error).split(" (_ssl.c")[0]
        except ssl.SSLError as error:
            result = type(error).__name__, error.reason
        thread.join()
    print(f"{label}:", result, server_results)


server, client = create_server_context(), ssl.create_default_context(cafile=AUTHORITY)
for hostname in "localhost", "127.0.0.1", "a", "wrong.test", "127.0.0.2", "b", "localhost.":
    run_exchange(f"host {hostname}", server, client, hostname)
run_exchange("expired", create_server_context("expired"), client)
run_exchange("untrusted", server, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
run_exchange("untrusted a", server, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "a")

os.environ.update(SSL_CERT_FILE=AUTHORITY, SSL_CERT_DIR=CERTIFICATES)
print(ssl.get_default_verify_paths()[:2] == (AUTHORITY, CERTIFICATES))
run_exchange("SSL_CERT_FILE", server, ssl.create_default_context())
os.environ["SSL_CERT_FILE"] = f"{CERTIFICATES}/missing.pem"
run_exchange("missing SSL_CERT_FILE", server, ssl.create_default_context())

server.set_alpn_protocols(["h2", "http/1.1"])
for protocols in ["http/1.1", "h2"], ["smtp"]:
    client.set_alpn_protocols(protocols)
    run_exchange(f"ALPN {protocols}", server, client)

strict_server = create_server_context()
strict_server.verify_mode = ssl.CERT_REQUIRED
strict_server.load_verify_locations(AUTHORITY)
run_exchange("no client certificate", strict_server, client, use=lambda connection: connection.recv(1))
client.load_cert_chain(f"{CERTIFICATES}/client.pem", password=lambda: "secret")
run_exchange(
    "client certificate", strict_server, client,
    serve=lambda connection: (connection.getpeercert()["subject"], echo_data(connection)),
)


def time_out_read(connection):
    connection.settimeout(0.01)
    try:
        connection.recv(1)
    except TimeoutError as error:
        connection.settimeout(None)
        return str(error), send_greeting(connection)


def interrupt_read(connection):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        connection.recv(1)
    except KeyboardInterrupt:
        return "interrupted", send_greeting(connection)


def write_while_reading(connection):
    expected, received = bytes(range(256)) * 4096, bytearray(1 << 20)
    writer = threading.Thread(target=connection.sendall, args=(expected,))
    writer.start()
    offset = 0
    while offset < len(received):
        offset += connection.recv_into(memoryview(received)[offset:])
    writer.join()
    return received == expected


def read_unwrapped(connection):
    with connection.unwrap() as plain_socket:
        return plain_socket.recv(5)


for use in time_out_read, interrupt_read, write_while_reading:
    run_exchange(use.__name__, server, client, use=use)
run_exchange("unwrap", server, client, serve=lambda connection: connection.unwrap().send(b"plain"), use=read_unwrapped)
