"""The StopIteration that holds a generator's return value has no `__context__`."""


def return_from_generator(result):
    return result
    yield


async def return_from_coroutine(result):
    return result


for result in None, 5:
    for resume in (
        lambda: next(return_from_generator(result)),
        lambda: return_from_generator(result).send(None),
        lambda: return_from_coroutine(result).send(None),
    ):
        try:
            raise KeyError
        except KeyError:
            try:
                resume()
            except StopIteration as stop:
                print(stop.value, repr(stop.__context__))
