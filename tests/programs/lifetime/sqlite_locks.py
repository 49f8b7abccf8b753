"""A dropped cursor, blob or connection does not keep its database locks."""

import contextlib
import gc
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import warnings

warnings.simplefilter("ignore", ResourceWarning)
directory = tempfile.TemporaryDirectory()
WRITER = """
import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=0) as connection:
    connection.execute("insert into t values (9)")
connection.close()
"""


def connect(name, **options):
    connection = sqlite3.connect(os.path.join(directory.name, name), **options)
    connection.execute("pragma synchronous = off")
    return connection


def create_database(name, **options):
    connection = connect(name, **options)
    connection.executescript("create table t(x); insert into t values (1), (2), (x'00');")
    return connection


def collect_on_cpython():
    """CPython's connections are in reference cycles, so only its collector closes a dropped one."""
    if "Gantry" not in sys.version:
        gc.collect()


def count_rows(connection):
    return connection.execute("select count(*) from t").fetchone()[0]


for index, sql in enumerate(["drop table t", "vacuum", "pragma journal_mode = wal", "pragma wal_checkpoint"]):
    connection = create_database(f"same{index}")
    connection.execute("select * from t").fetchone()
    print(sql, connection.execute(sql).fetchall())
    connection.close()

connection = create_database("returning")
connection.execute("insert into t values (4), (5) returning x").fetchone()
connection.commit()
print("commit", count_rows(connection))
connection.create_function("f", 0, int)
connection.execute("select * from t").fetchone()
connection.create_function("f", 0, float)
connection.execute("select * from t").fetchone()
source = create_database("source")
source.backup(connection)
source.close()
connection.blobopen("t", "x", 3).read()
connection.executescript("drop table t")

for timeout in 0, 60:
    reader, writer = create_database(f"second{timeout}"), connect(f"second{timeout}", timeout=timeout)
    reader.execute("select * from t").fetchone()
    writer.execute("insert into t values (4)")
    writer.commit()
    connect(f"second{timeout}").execute("insert into t values (5)")
    collect_on_cpython()
    with writer:
        writer.execute("insert into t values (6)")
    print("second connection", count_rows(reader), writer.execute("pragma busy_timeout").fetchone())

reader = create_database("process")
reader.execute("select * from t").fetchone()
subprocess.run([sys.executable, "-c", WRITER, os.path.join(directory.name, "process")], check=True)
print("second process", count_rows(reader))

reader, writer = create_database("snapshot"), connect("snapshot", autocommit=True)
reader.execute("pragma journal_mode = wal").fetchall()
reader.execute("select * from t").fetchone()
writer.execute("insert into t values (4)")
print("snapshot", count_rows(reader))

# The cursor is old when it is dropped, and earlier checks have found it in use.
cursor = reader.execute("select * from t")
gc.collect()
for _ in range(40):
    count_rows(reader)
del cursor
writer.execute("insert into t values (5)")
with reader:
    reader.execute("insert into t values (6)")
print("inherited snapshot", count_rows(reader))

cursor = reader.execute("select * from t")
try:
    reader.execute("drop table t")
except sqlite3.OperationalError as error:
    print("live cursor:", error, len(cursor.fetchall()))
reader.rollback()

holder = create_database("thread", check_same_thread=False)
holder.execute("insert into t values (4)")
thread = threading.Thread(target=lambda: (time.sleep(0.02), holder.commit()))
thread.start()
with connect("thread", timeout=60) as waiter:
    waiter.execute("insert into t values (5)")
thread.join()
print("live transaction", count_rows(waiter))


def read_then_write():
    connection = connect("contention", timeout=60)
    for _ in range(15):
        connection.execute("select * from t").fetchone()
        with connection:
            connection.execute("insert into t values (4)")


connection = create_database("contention")
threads = [threading.Thread(target=read_then_write) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("contention", count_rows(connection))


class Owner:
    def __init__(self):
        self.connection = connect("owner")
        self.connection.execute("insert into t values (4)")

    def __del__(self):
        self.connection.commit()


connection = create_database("owner")
Owner()
connection.execute("insert into t values (5)")
print("commit in __del__", count_rows(connection))
connection.commit()

thread = threading.Thread(target=Owner)
thread.start()
thread.join()
gc.collect()
print("__del__ on another thread", count_rows(connection))


def iterate_rows():
    with contextlib.closing(connection.execute("select * from t")) as cursor:
        yield from cursor


sys.unraisablehook = print
next(iterate_rows())
connection.close()
gc.collect()
directory.cleanup()
