"""Events routed by class to bound methods, through middleware, into a state machine."""


class Event:
    def __init__(self, amount):
        self.amount = amount


class Coin(Event): ...


class Select(Event): ...


class Refund(Event): ...


class Idle:
    def handle_event(self, machine, event):
        if isinstance(event, Coin):
            machine.credit += event.amount
            return PAID
        return self


class Paid:
    def handle_event(self, machine, event):
        match event:
            case Coin(amount=amount):
                machine.credit += amount
            case Select(amount=price) if price <= machine.credit:
                machine.credit -= price
                machine.sale_count += 1
            case Refund():
                machine.credit = 0
        return self if machine.credit else IDLE


IDLE, PAID = Idle(), Paid()


class Machine:
    def __init__(self):
        self.state, self.credit, self.sale_count = IDLE, 0, 0

    def dispatch_event(self, event, **context):
        self.state = self.state.handle_event(self, event)


class Audit:
    def __init__(self):
        self.total = 0

    def record_event(self, event, *, sequence):
        self.total += event.amount + sequence % 3


class Bus:
    def __init__(self):
        self.handlers, self.sequence = {}, 0

    def subscribe(self, handler, *event_types):
        for event_type in event_types:
            self.handlers.setdefault(event_type, []).append(handler)

    def publish(self, event):
        self.sequence += 1
        for handler in self.handlers.get(type(event), ()):
            handler(event, sequence=self.sequence)


def filter_by_amount(handler, min_amount):
    def forward_event(event, **context):
        if event.amount >= min_amount:
            handler(event, **context)

    return forward_event


def run():
    bus, machine, audit = Bus(), Machine(), Audit()
    bus.subscribe(machine.dispatch_event, Coin, Select, Refund)
    bus.subscribe(filter_by_amount(audit.record_event, 20), Coin, Select)
    event_types = (Coin, Coin, Select, Coin, Select, Coin, Refund)
    for n in range(220000):
        bus.publish(event_types[n % 7](n * 13 % 50))
    return machine.sale_count, machine.credit, audit.total


print(run())
