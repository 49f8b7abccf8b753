"""Uses one wheel each that is written in C, Cython, Rust on the raw API and PyO3, and NumPy."""

import markupsafe._speedups
import msgspec
import numpy
import orjson
import pydantic_core
import yaml
from checks import assert_equal, assert_raises


class Point(msgspec.Struct):
    x: int
    tags: list[str] = []


document = {"name": "é€😀", "values": [1, 2.5, None, True, {"nested": [1 << 62]}]}
schemas = pydantic_core.core_schema
doubling_schema = schemas.no_info_after_validator_function(lambda number: number * 2, schemas.int_schema())
validator = pydantic_core.SchemaValidator(schemas.list_schema(doubling_schema))

for index in range(5):
    assert_equal(markupsafe.escape(f"<{index}é>"), f"&lt;{index}é&gt;")
    assert_equal(orjson.loads(orjson.dumps(document)), document)
    assert_raises(orjson.JSONDecodeError, "", orjson.loads, "[")
    assert_equal(msgspec.json.decode(msgspec.json.encode(Point(index, ["a"])), type=Point), Point(index, ["a"]))
    assert_equal(validator.validate_python([index, "2"]), [2 * index, 4])
    assert_raises(pydantic_core.ValidationError, "valid integer", validator.validate_python, ["a"])
    assert_equal(yaml.load(yaml.dump(document, Dumper=yaml.CSafeDumper), yaml.CSafeLoader), document)

    matrix = numpy.arange(4.0).reshape(2, 2)
    assert_equal((index + matrix @ matrix).tolist(), [[index + 2, index + 3], [index + 6, index + 11]])
    assert_equal(memoryview(matrix).tolist(), [[0, 1], [2, 3]])
    assert_equal(numpy.array([document, index], dtype=object)[0], document)
    assert isinstance(matrix.sum(), float)
