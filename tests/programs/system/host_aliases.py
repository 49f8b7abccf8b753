"""Host look-ups give the names and aliases that the hosts file has for the loopback address."""

import socket

with open("/etc/hosts") as stream:
    rows = [line.partition("#")[0].split() for line in stream]
expected_names = next(row[1:] for row in rows if row[:1] == ["127.0.0.1"])
name, aliases, addresses = socket.gethostbyaddr("127.0.0.1")
print(set(expected_names) <= {name, *aliases}, addresses[0])
print(socket.gethostbyname_ex("127.0.0.1"))
