"""A callback that closes or reconfigures its own connection does not crash the interpreter.

CPython 3.14.8 crashes here, so the expected output is not its own.
"""

import sqlite3
import warnings

warnings.simplefilter("ignore", ResourceWarning)
SQL = "select f(x), total_of(x), ? as 'c [hook]' from t group by x collate c order by 1"


def run_case(trigger, action):
    connection = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_COLNAMES)
    connection.executescript("create table t(x); insert into t values ('a'), ('b'), ('c');")
    cursor, pending = connection.cursor(), [action]

    def create_callback(name, result):
        def callback(*arguments):
            if name == trigger and pending:
                pending.pop()(connection, cursor)
            return result

        return callback

    methods = {"step": create_callback("step", 0), "finalize": create_callback("finalize", 0)}
    connection.create_function("f", 1, create_callback("function", 0))
    connection.create_aggregate("total_of", 1, type("Total", (), methods))
    connection.create_collation("c", create_callback("collation", 1))
    connection.set_authorizer(create_callback("authorizer", sqlite3.SQLITE_OK))
    connection.set_progress_handler(create_callback("progress", 0), 10)
    connection.set_trace_callback(create_callback("trace", 0))
    connection.row_factory = create_callback("row_factory", 0)
    cursor.row_factory = connection.row_factory
    sqlite3.register_adapter(complex, create_callback("adapter", 1))
    sqlite3.register_converter("hook", create_callback("converter", 1))
    try:
        cursor.execute(SQL, (1j,)).fetchall()
    except sqlite3.Error:
        pass
    return not pending


ACTIONS = [
    lambda connection, cursor: connection.close(),
    lambda connection, cursor: connection.__init__(":memory:"),
    lambda connection, cursor: cursor.close(),
    lambda connection, cursor: cursor.execute("select 1"),
    lambda connection, cursor: connection.create_function("f", 1, len),
    lambda connection, cursor: connection.create_collation("c", None),
    lambda connection, cursor: connection.execute(SQL, (1,)).fetchone(),
    lambda connection, cursor: connection.execute("drop table t"),
    lambda connection, cursor: connection.deserialize(connection.serialize()),
]
TRIGGERS = "function step finalize collation authorizer progress trace row_factory adapter converter".split()
for trigger in TRIGGERS:
    print(trigger, all(run_case(trigger, action) for action in ACTIONS))
