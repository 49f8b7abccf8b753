"""JSON encoding and decoding, with options, hooks and error positions."""

import json

value = {"é\U0001f600\ud800": [1, -2.5e-7, None, True, 10**25, ()], "plain text longer than a block\n": {}, 3: "\x7f"}
print(json.dumps(value), json.dumps(value["é\U0001f600\ud800"], indent=1), sep="\n")
print(ascii(json.loads(json.dumps(value))), ascii(json.dumps(value, ensure_ascii=False, separators=",:")))
print(json.dumps({"b": {1}, "a": float("inf")}, sort_keys=True, default=list), json.dumps({(): 1}, skipkeys=True))
print(json.loads('{"a": [1.0, 2, -Infinity]}', object_pairs_hook=tuple, parse_int=str, parse_constant=len))
for text in ['["é", ]', '{"é" 1}', '"é\\x"', '"é\\u12"', '["é', "[01]", "-", '"\n"', "{1}", "[1.]"]:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        print(error)
cyclic = [{"key": []}]
cyclic[0]["key"].append(cyclic)
try:
    json.dumps(cyclic)
except ValueError as error:
    print(error, error.__notes__)
