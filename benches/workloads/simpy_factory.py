"""Simulate a factory with priority orders, order timeouts and restocking using SimPy."""

import zlib
from collections import Counter

import simpy

ORDER_COUNT = 80000
seed = 71


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


class Factory:
    def __init__(self, env):
        self.env = env
        self.machines = simpy.PreemptiveResource(env, capacity=4)
        self.steel = simpy.Container(env, capacity=900, init=400)
        self.dock = simpy.Store(env, capacity=20)
        self.log = []

    def process_order(self, number):
        try:
            with self.machines.request(priority=min(get_random_int(8), 2)) as machine:
                if machine not in (yield machine | self.env.timeout(20 + get_random_int(60))):
                    self.log.append(("cancelled", number, self.env.now))
                    return
                yield self.steel.get(1 + get_random_int(9)) & self.env.timeout(10 + get_random_int(50))
            yield self.dock.put(number)
        except simpy.Interrupt:
            self.log.append(("preempted", number, self.env.now))

    def ship_orders(self):
        while True:
            number = yield self.dock.get()
            yield self.env.timeout(5 + get_random_int(20))
            self.log.append(("shipped", number, self.env.now))

    def generate_orders(self):
        for number in range(ORDER_COUNT):
            self.env.process(self.process_order(number))
            if self.steel.level < 100:
                yield self.steel.put(500)
            yield self.env.timeout(1 + get_random_int(16))


if __name__ == "__main__":
    factory = Factory(simpy.Environment())
    for activity in factory.generate_orders(), factory.ship_orders(), factory.ship_orders():
        factory.env.process(activity)
    factory.env.run()
    print("clock", factory.env.now, "steel", factory.steel.level)
    print(sorted(Counter(outcome for outcome, _, _ in factory.log).items()))
    print("crc32", zlib.crc32(repr(factory.log).encode()))
