"""Parses XML in one call and incrementally, and reports the positions of syntax errors."""

from xml.dom import minidom
from xml.etree import ElementTree

DOCUMENT = """<?xml version="1.0" encoding="latin-1"?>
<!DOCTYPE shop [<!ENTITY owner "Zo&#235;">]>
<shop xmlns:p="urn:price" name="&owner;'s">\r
  <item p:each="3">caf\xe9 &amp; <![CDATA[<cake>]]></item><!-- sold out --><empty/>
</shop>""".encode("latin-1")

print(ascii(ElementTree.tostring(ElementTree.fromstring(DOCUMENT), encoding="unicode")))
print(ascii(minidom.parseString(DOCUMENT).documentElement.toxml()))
parser = ElementTree.XMLPullParser(["end"])
for position in range(len(DOCUMENT)):
    parser.feed(DOCUMENT[position : position + 1])
parser.close()
print([element.tag for _, element in parser.read_events()])
for malformed in ["", "<a><b></a>", "<a>\n&nope;</a>", "<a/><b/>", "<a x='1' x='2'/>", "<a x=1/>", "<p:a/>", "<a"]:
    try:
        ElementTree.fromstring(malformed)
    except ElementTree.ParseError as error:
        print(error)
