"""A connection state machine with one object per state, and events that are matched by class."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Open:
    window: int


@dataclass(frozen=True)
class Data:
    size: int


@dataclass(frozen=True)
class Ack:
    size: int


class Close:
    pass


class State:
    def handle_event(self, event, totals):
        totals["ignored"] += 1
        return self


class Idle(State):
    def handle_event(self, event, totals):
        return Sending(event.window) if isinstance(event, Open) else super().handle_event(event, totals)


class Sending(State):
    def __init__(self, window):
        self.window = window

    def handle_event(self, event, totals):
        match event:
            case Data(size) if size <= self.window:
                totals["sent"] += size
                return Sending(self.window - size)
            case Data(size):
                return Blocked(size - self.window)
            case Ack(size=size):
                return Sending(self.window + size)
            case Close():
                return Idle()
        return super().handle_event(event, totals)


class Blocked(State):
    def __init__(self, deficit):
        self.deficit = deficit

    def handle_event(self, event, totals):
        if isinstance(event, Ack):
            return (
                Blocked(self.deficit - event.size) if event.size < self.deficit else Sending(event.size - self.deficit)
            )
        return Idle() if isinstance(event, Close) else super().handle_event(event, totals)


def generate_events(count):
    seed = 7
    for _ in range(count):
        seed = seed * 48271 % 2147483647
        selector, size = seed % 20, seed % 61
        yield (
            Close()
            if selector == 0
            else Open(size + 40)
            if selector < 4
            else Data(size)
            if selector < 13
            else Ack(size)
        )


def run():
    state, totals = Idle(), {"sent": 0, "ignored": 0}
    for event in generate_events(200000):
        state = state.handle_event(event, totals)
    return totals


print(run())
