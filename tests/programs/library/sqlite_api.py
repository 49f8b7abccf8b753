"""sqlite3: values, transactions, callbacks, blobs, copies, and misuse from callbacks and threads."""

import sqlite3
import threading


def show_error(function, *arguments):
    try:
        print("no error:", function(*arguments))
    except Exception as error:
        print(type(error).__name__, error, getattr(error, "sqlite_errorname", ""))


def query(sql, *parameters):
    return connection.execute(sql, parameters).fetchall()


connection = sqlite3.connect(
    ":memory:", detect_types=sqlite3.PARSE_COLNAMES | sqlite3.PARSE_DECLTYPES, cached_statements=4
)
print(query("select ?, ?, ?, ?, ?, ?, ?", None, True, -(2**63), 1e300, "é\0", bytearray(), memoryview(b"a")))
print(query("pragma foreign_keys"), query("pragma busy_timeout"))
print([query(f"select {number % 7}")[0][0] for number in range(20)])
for parameters in (2**63,), ("\ud800",), (object(),), (), {"a": 1}, 1:
    show_error(connection.execute, "select ?", parameters)

sqlite3.register_adapter(complex, lambda number: f"{number.real};{number.imag}")
sqlite3.register_converter("point", lambda data: complex(*map(float, data.split(b";"))))
connection.execute("create table t(x integer unique, p point(2))")
cursor = connection.executemany("insert into t values (:x, :p)", ({"x": x, "p": x + 1j} for x in range(4)))
print(cursor.rowcount, connection.in_transaction, connection.commit(), connection.in_transaction)
show_error(query, "insert into t values (1, null)")
connection.rollback()
cursor.row_factory = sqlite3.Row
row = cursor.execute("select *, '5;6' as \"q [point]\" from t").fetchone()
print(dict(row), row["X"], row[-1], row[:2], cursor.description[2], len(cursor.fetchmany(9)))


class Total:
    total = 0

    def step(self, value):
        self.total += value

    def inverse(self, value):
        self.total -= value

    def value(self):
        return self.total

    finalize = value


connection.create_window_function("moving", 1, Total)
connection.create_aggregate("summed", 1, Total)
connection.create_collation("reverse", lambda left, right: (left < right) - (left > right))
connection.create_function("nested", 1, lambda x: query("select summed(x) from t where x <= ?", x)[0][0])
print(query("select moving(x) over (rows 1 preceding), nested(x) from t order by cast(x as text) collate reverse"))
show_error(query, "select summed('a')")

MATH = "acos acosh asin asinh atan atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 radians sqrt trunc"
for name in MATH.split():
    values = query(f"select {name}(0), {name}(-1.5), {name}('2'), {name}(.5), {name}('x'), {name}(null)")[0]
    print(name, [round(value, 12) if value else value for value in values])
print(query("select pi(), pow(2, 3), power(-1, .5), mod(-7, 2), mod(1, 0)"))
print(query("select atan2(0, 1), log(2, 8), log(1, 2), log(.5, 2)"))
connection.executescript("create virtual table f using fts5(x); create virtual table r using rtree(id, a, b);")
print(query("select json_extract('[1, 2]', '$[1]'), count(*) from f where f match 'a'"))

connection.execute("create table b(data)")
connection.execute("insert into b values (zeroblob(6))")
with connection.blobopen("b", "data", 1) as blob:
    blob.write(b"ab")
    blob[1::2] = b"xyz"
    print(blob.tell(), blob[:], blob[1::2], blob.read())
connection.commit()
copy = sqlite3.connect(":memory:", check_same_thread=False)
connection.backup(copy, pages=4)
copy.deserialize(copy.serialize())
print(copy.execute("select * from b").fetchall())

# CPython deadlocks here, between the GIL and the mutex of the connection. So the expected output is CPython's for the
# program without these three threads, which print nothing.
copy.create_function("identity", 1, lambda value: value)
threads = [
    threading.Thread(target=lambda: [copy.execute("select identity(x) from t").fetchall() for _ in range(20)])
    for _ in range(3)
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

has_started = threading.Event()
copy.create_function("started", 0, has_started.set)
thread = threading.Thread(target=lambda: (has_started.wait(), copy.interrupt()))
thread.start()
show_error(copy.execute, "with recursive c(x) as (select started() union all select x from c) select count(*) from c")
thread.join()
copy.close()

cursor = connection.cursor()
connection.create_function("reenter", 0, lambda: cursor.execute("select 1"))
show_error(cursor.execute, "select reenter()")
cursor.execute("select x from t")
connection.close()
show_error(cursor.fetchone)
show_error(sqlite3.Cursor.__new__(sqlite3.Cursor).fetchall)
show_error(sqlite3.Connection.__new__(sqlite3.Connection).execute, "select 1")
