"""Records whose attributes are descriptors that check, clamp and log their values."""


class Field:
    def __set_name__(self, owner, name):
        self.key = name

    def __get__(self, record, owner=None):
        return self if record is None else record.values[self.key]

    def __set__(self, record, value):
        record.values[self.key] = self.validate_value(value)
        record.change_count += 1


class Bounded(Field):
    def __init__(self, low, high):
        self.low, self.high = low, high

    def validate_value(self, value):
        if not isinstance(value, int | float):
            raise TypeError(value)
        return max(self.low, min(self.high, value))


class Choice(Field):
    def __init__(self, *options):
        self.options = options

    def validate_value(self, value):
        return value if value in self.options else self.options[0]


class Batch:
    def __init__(self, record):
        self.record = record

    def __enter__(self):
        self.initial_change_count = self.record.change_count
        return self.record

    def __exit__(self, error_type, error, traceback):
        self.record.batch_count += self.record.change_count > self.initial_change_count


class Tank:
    level = Bounded(0, 1000)
    temperature = Bounded(-20, 90)
    mode = Choice("idle", "filling", "draining")

    def __init__(self, level):
        self.values, self.change_count, self.batch_count = {}, 0, 0
        self.level, self.temperature, self.mode = level, 20, "idle"


def run():
    tanks = [Tank(n * 37 % 1000) for n in range(100)]
    for tick in range(1100):
        for tank in tanks:
            with Batch(tank) as open_tank:
                if open_tank.level < 200:
                    open_tank.mode = "filling"
                elif open_tank.level > 800:
                    open_tank.mode = "draining"
                open_tank.level += 13 if open_tank.mode == "filling" else -11
                open_tank.temperature += tick % 5 - 2
    return sum(tank.level + tank.temperature + tank.change_count + tank.batch_count for tank in tanks)


print(run())
