"""`_elementtree`: children, searches, copies, parser targets, and the serializer's agreement with the Python one."""

import copy
import io
import pickle
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, XMLParser, fromstring, tostring, tostringlist

DOCUMENT = """<r xmlns:p="urn:p" xml:lang="en" p:a="&lt;&quot;&#9;&#10;">é &amp;
<a>1<b/>2<!--note--><?target data?></a>3<p:a><a id="inner">4</a></p:a><h:i xmlns:h="http://www.w3.org/1999/xhtml"/></r>"""


def list_tags(elements):
    return [element.tag for element in elements]


root = fromstring(DOCUMENT, XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True)))
for options in {}, {"short_empty_elements": False}, {"encoding": "utf-16"}:
    print(tostring(root, **options)[:300], tostring(root, **options) == b"".join(tostringlist(root, **options)))
print(tostring(fromstring("<a xmlns='u'><b xmlns='v'/></a>"), default_namespace="u"))
print(tostring(Element(ElementTree.QName("u", "a"))))
try:
    tostring(Element("a", count=1))
except TypeError as error:
    print(error)

escape_text = ElementTree._escape_cdata
ElementTree._escape_cdata = str.upper
print(tostring(fromstring("<a>replaced</a>")))
ElementTree._escape_cdata = escape_text

root = fromstring(DOCUMENT)
print(ascii(list(root.itertext())), list_tags(root.iter()), list_tags(reversed(root)), list_tags(root[::2]))
for path in "a", ".//a", ".//{urn:p}a", ".//{*}a", "{urn:p}a/a", ".//a[@id]", ".//r":
    print(path, list_tags(root.findall(path)), root.findtext(path, "absent"))
for duplicate in copy.copy(root), copy.deepcopy(root), pickle.loads(pickle.dumps(root)):
    print(tostring(duplicate) == tostring(root), duplicate[0] is root[0])

for child in root:
    print("visited", child.tag)
    root.clear()
root.extend(Element(str(index)) for index in range(6))
del root[::2]
root[1:2] = [Element("x"), Element("y")]
root.insert(-1, SubElement(root, "z", {"a": "1"}, b="2"))
print(tostring(root))


class IndexedElement(Element):
    def __getitem__(self, index):
        return super().__getitem__(index).tag


indexed = IndexedElement("indexed")
indexed.extend(root)
print(list(indexed), list(reversed(indexed)))

names = [f"name{index}" for index in range(300)]
print(list_tags(fromstring("<r>" + "".join(f"<{name}/>" for name in names * 2) + "</r>")) == names * 2)

events = ElementTree.iterparse(io.StringIO(DOCUMENT), ["start", "end", "start-ns", "end-ns", "comment"])
print([(event, getattr(node, "text", node) if event != "start" else node.tag) for event, node in events][:12])


class RecordingTarget:
    def __getattr__(self, name):
        return lambda *arguments: print(name, arguments)


parser = XMLParser(target=RecordingTarget())
parser.entity["known"] = "text"
try:
    parser.feed("<!DOCTYPE a SYSTEM 's'><a xmlns='u' b='c'>&known;<?p?>&unknown;")
except ElementTree.ParseError as error:
    print(error, error.code, error.position)
