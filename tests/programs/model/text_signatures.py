"""Builtins have CPython's signatures and descriptor types, and docstrings without the signature declaration."""

import sys

NAMES_BY_OWNER = {
    "builtins": "print input list tuple set float complex zip",
    "builtins:int": "to_bytes __new__ __add__ __rsub__ __rshift__ __rrshift__ __pow__ __rdivmod__ __lt__ __neg__",
    "builtins:str": "center strip",
    "builtins:bytes": "center strip translate",
    "builtins:list": "index append __init__ __getitem__ __setitem__ __iadd__ __class_getitem__",
    "builtins:set": "__contains__ union",
    "builtins:property": "__get__ __set__ __delete__",
    "_codecs": "encode utf_8_decode unicode_escape_encode",
    "_struct": "pack",
    "itertools": "chain filterfalse",
    "types": "GenericAlias SimpleNamespace NoneType",
}
for owner_name, names in NAMES_BY_OWNER.items():
    module_name, _, class_name = owner_name.partition(":")
    owner = getattr(__import__(module_name), class_name) if class_name else __import__(module_name)
    for name in names.split():
        value = getattr(owner, name)
        assert owner_name == "_codecs" or (value.__doc__ and "Signature:" not in value.__doc__), name
        signature = value.__text_signature__
        print(owner_name, name, type(value).__name__, signature and " ".join(signature.split()))

for descriptor in OSError.errno, SyntaxError.lineno, type(sys.flags).debug:
    print(descriptor.__name__, bool(descriptor.__doc__))

for doc in "Reader(raw, size=1)\n--\n\nText", "Other(raw)\n--\n\n", "Reader(raw)", "Reader(a\n\nb)\n--\n\n", None:
    print(type("Reader", (), {"__doc__": doc}).__text_signature__)

for descriptor in vars(bytes)["maketrans"], vars(dict)["fromkeys"]:
    try:
        descriptor.__reduce_ex__(2)
    except TypeError as error:
        print(error)
print(str.maketrans("a", "b"), "".maketrans("a", "b"))
