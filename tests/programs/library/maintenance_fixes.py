"""The library has the smaller fixes of CPython 3.14.8."""

import configparser
import gettext
import io
import ipaddress
import logging
import netrc
import plistlib
import subprocess
import sys
import tempfile
from xml.etree import ElementTree
from xml.sax import saxutils

print(sys.version_info >= (3, 14, 8), sys.hexversion >> 8 & 0xFF == sys.version_info.micro)
print([gettext.c2py("!n + 1")(number) for number in range(2)])
print(ipaddress.ip_address("fe80::1%eth0").exploded, ipaddress.ip_interface("fe80::1%eth0/64").exploded)
print(subprocess.CalledProcessError(None, "tool"))
print(plistlib.loads(plistlib.dumps({1: 2, "b": 3, "a": 4}, skipkeys=True)))

parser = configparser.ConfigParser(delimiters=(" ", "="))
parser.read_string("[section]\nkey first second=third\n")
print(dict(parser["section"]))

with tempfile.NamedTemporaryFile("w") as stream:
    stream.write('machine first login "" password secret\nmachine second login user')
    stream.flush()
    print(netrc.netrc(stream.name).hosts)


class SelfRemovingHandler(logging.Handler):
    def emit(self, record):
        print("handled by", self.name)
        logger.removeHandler(self)


logger = logging.getLogger("test")
for name in "first", "second":
    handler = SelfRemovingHandler()
    handler.name = name
    logger.addHandler(handler)
logger.error("message")

root = ElementTree.fromstring("<a>\xa0<b>1</b><b>2</b></a>")
ElementTree.indent(root)
print(ascii(root.text), [element.text for element in root.findall("b[last()]")], root.findall("b[3]"))
output = io.StringIO()
generator = saxutils.XMLGenerator(output)
generator.startPrefixMapping("p", 'urn:"&<')
generator.startElementNS(('urn:"&<', "a"), None, {})
print(output.getvalue())
