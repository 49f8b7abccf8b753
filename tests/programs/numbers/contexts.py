"""Setting a context variable affects only the current context."""

from contextvars import Context, ContextVar, Token, copy_context

level = ContextVar("level", default=0)
first_token = level.set(1)
snapshot = copy_context()
entries = snapshot.items()
with level.set(2) as token:
    print(level.get(), token.old_value, snapshot[level], Context().run(level.get))
snapshot.run(level.set, 3)
print(level.get(), snapshot[level], [value for _, value in entries], first_token.old_value is Token.MISSING)
for invalid_call in (
    lambda: snapshot.run(level.reset, first_token),
    lambda: snapshot.run(snapshot.run, int),
    ContextVar("x").get,
):
    try:
        invalid_call()
    except (ValueError, RuntimeError, LookupError) as error:
        print(type(error).__name__)
level.reset(first_token)
print(level.get(), level in copy_context())
