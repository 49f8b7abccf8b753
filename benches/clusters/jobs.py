"""The client of `benches.clusters`. Arguments: engine, task count. Prints each job's time and result as JSON.

The tasks are defined in `__main__`, as in a notebook, so each one reaches its worker as CPython bytecode. Each takes
about a second on CPython.
"""

import json
import math
import sys
import time

MODULUS = 2**31 - 1
SYLLABLES = ["an", "ber", "cor", "del", "en", "fi", "gar", "hol", "is", "jo", "ka", "lin", "mor", "son"]
SESSION_TIMEOUT_SECONDS = 1800


class Generator:
    """A linear congruential generator, which gives each task reproducible input."""

    def __init__(self, seed):
        self.state = seed + 1

    def draw_int(self, limit):
        self.state = self.state * 48271 % MODULUS
        return self.state % limit

    def draw_normal(self):
        radius = math.sqrt(-2 * math.log((self.draw_int(1 << 20) + 1) / (1 << 20)))
        return radius * math.cos(math.tau * self.draw_int(1 << 20) / (1 << 20))


def price_option(seed):
    """Returns the Monte Carlo price of an Asian option, in hundredths of a cent."""
    generator, path_count, step_count, total_payoff = Generator(seed), 12_000, 100, 0.0
    for _ in range(path_count):
        price, price_sum = 100.0, 0.0
        for _ in range(step_count):
            price *= math.exp(0.0003 + 0.02 * generator.draw_normal())
            price_sum += price
        total_payoff += max(price_sum / step_count - 100.0, 0.0)
    return round(total_payoff / path_count * 10_000)


def compute_edit_distance(first, second):
    previous_row = list(range(len(second) + 1))
    for row_index, first_letter in enumerate(first, 1):
        row = [row_index]
        for index, second_letter in enumerate(second):
            substitution_cost = previous_row[index] + (first_letter != second_letter)
            row.append(min(previous_row[index + 1] + 1, row[index] + 1, substitution_cost))
        previous_row = row
    return previous_row[-1]


def link_records(seed):
    """Returns the number of pairs of similar names."""
    generator = Generator(seed)
    names = ["".join(SYLLABLES[generator.draw_int(len(SYLLABLES))] for _ in range(4)) for _ in range(350)]
    return sum(compute_edit_distance(name, other) <= 4 for index, name in enumerate(names) for other in names[:index])


class Session:
    def __init__(self, timestamp):
        self.last_timestamp, self.view_count, self.revenue = timestamp, 0, 0


def generate_events(seed):
    generator, timestamp = Generator(seed), 0
    for _ in range(900_000):
        timestamp += generator.draw_int(4)
        kind = "purchase" if generator.draw_int(20) == 0 else "view"
        yield timestamp, generator.draw_int(500), kind, generator.draw_int(10_000)


def sessionize_events(seed):
    """Returns the revenue of the finished sessions that have at least three views."""
    sessions, revenue = {}, 0
    for timestamp, user, kind, amount in generate_events(seed):
        session = sessions.get(user)
        if session is None or timestamp - session.last_timestamp > SESSION_TIMEOUT_SECONDS:
            if session is not None and session.view_count >= 3:
                revenue += session.revenue
            session = sessions[user] = Session(timestamp)
        session.last_timestamp = timestamp
        match kind:
            case "view":
                session.view_count += 1
            case "purchase":
                session.revenue += amount
    return revenue


def measure_jobs(run_job, task_count):
    # Starts the workers and their imports, which a long-lived cluster has done already.
    run_job(lambda seed: seed, 4)
    for task in price_option, link_records, sessionize_events:
        start_time = time.perf_counter()
        result = run_job(task, task_count)
        yield task.__name__, (time.perf_counter() - start_time, result)


def measure_dask(task_count):
    from distributed import Client

    with Client(scheduler_file="scheduler.json", timeout=300) as client:
        client.wait_for_workers(2)
        return dict(measure_jobs(lambda task, count: sum(client.gather(client.map(task, range(count)))), task_count))


def measure_spark(task_count):
    from pyspark import SparkContext

    with SparkContext() as context:
        return dict(measure_jobs(lambda task, n: context.parallelize(range(n), n).map(task).sum(), task_count))


print(json.dumps({"dask": measure_dask, "spark": measure_spark}[sys.argv[1]](int(sys.argv[2]))))
