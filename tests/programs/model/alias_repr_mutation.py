"""The repr of a generic alias raises IndexError if a list among its arguments shrinks meanwhile."""


class Clearer:
    def __repr__(self):
        items.clear()
        return "Clearer"


items = [int, Clearer(), str]
try:
    print(list[items])
except IndexError as error:
    print(error)
