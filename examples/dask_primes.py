"""Counts primes on a local Dask cluster, or on the scheduler whose address is the argument.

Needs `pip install distributed`. See docs/clusters.md for a CPython client with Gantry workers.
"""

import sys
import time

from distributed import Client, LocalCluster

CHUNK_SIZE = 200_000


def is_prime(number):
    divisor = 2
    while divisor * divisor <= number:
        if number % divisor == 0:
            return False
        divisor += 1
    return number > 1


def count_primes(start):
    return sum(is_prime(number) for number in range(start, start + CHUNK_SIZE))


def create_local_cluster():
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    with Client(sys.argv[1] if len(sys.argv) > 1 else create_local_cluster()) as client:
        start_time = time.perf_counter()
        counts = client.gather(client.map(count_primes, range(0, 2_000_000, CHUNK_SIZE)))
        print(f"{sum(counts)} primes in {time.perf_counter() - start_time:.2f} s")
