"""`pyexpat`: every handler with its position, external entities, encodings, errors and limits."""

import pyexpat

DOCUMENT = b"""<?xml version="1.0" encoding="cp1251"?><?target data?>
<!DOCTYPE root PUBLIC "a  b" "subset" [
<!ELEMENT root (a, (b | c+)*)><!ATTLIST root tokens NMTOKENS " a  b " kind (x|y) #IMPLIED>
<!NOTATION image SYSTEM "viewer"><!ENTITY photo SYSTEM "photo" NDATA image>
<!ENTITY % declaration "<!ENTITY inner '<b/>\xe0'>">%declaration;<!ENTITY chapter SYSTEM "chapter">
]><root xmlns="u" xmlns:p="v" p:a="1&#10;\t&joined;">&inner;&chapter;&missing;<![CDATA[<]]>\r\n</root><!--end-->"""
ENTITIES = {
    "subset": b'<![IGNORE[ x ]]><!ENTITY % part SYSTEM "part"><![INCLUDE[<!ENTITY joined "[%part;]">]]>',
    "part": b"value",
    "chapter": '<?xml encoding="utf-16"?><p:c>\U0001f600</p:c>'.encode("utf-16"),
}
HANDLER_NAMES = [name for name in dir(pyexpat.XMLParserType) if name.endswith("Handler") and name != "DefaultHandler"]


def record_events(chunk_size):
    events = []
    parsers = [pyexpat.ParserCreate(namespace_separator=" ")]

    def create_handler(name):
        def record_event(*arguments):
            parser = parsers[-1]
            events.append(
                (name, arguments, parser.CurrentLineNumber, parser.CurrentColumnNumber, parser.CurrentByteIndex)
            )
            return 1

        return record_event

    def parse_entity(context, base, system_id, public_id):
        events.append((base, system_id, public_id))
        parsers.append(parsers[-1].ExternalEntityParserCreate(context))
        parsers[-1].Parse(ENTITIES[system_id], True)
        parsers.pop()
        return 1

    root_parser = parsers[0]
    for name in HANDLER_NAMES:
        setattr(root_parser, name, create_handler(name))
    root_parser.ExternalEntityRefHandler = parse_entity
    root_parser.SetParamEntityParsing(pyexpat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    root_parser.SetBase("base")
    for offset in range(0, len(DOCUMENT), chunk_size):
        root_parser.Parse(DOCUMENT[offset : offset + chunk_size])
    root_parser.Parse(b"", True)
    return events


def print_error(document):
    try:
        pyexpat.ParserCreate(namespace_separator=" ").Parse(document, True)
    except pyexpat.ExpatError as error:
        print(error.code, error)


print(*map(ascii, record_events(len(DOCUMENT))), sep="\n")
print(record_events(3) == record_events(len(DOCUMENT)))

for document in [
    b"<a>\xff</a>",
    b"<a><![CDATA[",
    b"<a>&#0;</a>",
    b"<a xmlns:p='u' xmlns:q='u' p:x='' q:x=''/>",
    b"<a xmlns:xml='u'/>",
    b"<a " + b" ".join(b"x%d=''" % (index % 30) for index in range(31)) + b"/>",
    b"<!DOCTYPE a [<!ENTITY e '&e;'>]><a>&e;</a>",
    b"<!DOCTYPE a [<!ENTITY e '</a>'>]><a>&e;",
    b"<!DOCTYPE a [<!ENTITY e SYSTEM 'e'>]><a x='&e;'/>",
    b"<!DOCTYPE a [<!ELEMENT a (b,c|d)>]><a/>",
    b"<?xml version='1.0' encoding='utf-16'?><a/>",
    "<a/>".encode("utf-16")[:-1],
]:
    print_error(document)

LARGE_ENTITIES = f"<!DOCTYPE a [<!ENTITY x '{'x' * 1000}'><!ENTITY y '{'&x;' * 100}'><!ENTITY z '{'&y;' * 100}'>]>"
for element in "<a>&z;</a>", "<a x='&z;'/>":
    parser = pyexpat.ParserCreate()
    parser.SetBillionLaughsAttackProtectionActivationThreshold(1 << 16)
    try:
        parser.Parse(LARGE_ENTITIES + element, True)
    except pyexpat.ExpatError as error:
        print(error)

parser = pyexpat.ParserCreate()
parser.buffer_text = True
parser.CharacterDataHandler = lambda text: print("text", ascii(text))
parser.DefaultHandler = lambda source: print("default", source)
parser.StartElementHandler = lambda *_: print(parser.GetInputContext())
parser.Parse("<!DOCTYPE a [<!ENTITY e 'x'>]><a>1\n&lt;&e;</a>", True)
