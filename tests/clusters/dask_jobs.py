"""Dask jobs whose output is the same with any combination of CPython and Gantry as the client and the workers."""

import os
import traceback
from pathlib import Path

import dask.array
import dask.bag
import dask.dataframe
import numpy
import pandas
from distributed import Client

TAX_PERCENT = 20


class Order:
    def __init__(self, quantity, price):
        self.quantity, self.price = quantity, price

    def compute_total(self):
        return self.quantity * self.price * (100 + TAX_PERCENT) // 100


def sum_orders(count):
    return sum(Order(index % 7, index).compute_total() for index in range(count))


def create_multiplier(factor):
    return lambda value: value * factor


def parse_quantity(text):
    return int(text)


def parse_order(text):
    try:
        return Order(parse_quantity(text), 1)
    except ValueError as error:
        raise LookupError(f"invalid order {text!r}") from error


def square_or_exit(number, marker):
    """Ends its worker process the first time that `number` is 5."""
    if number == 5 and not marker.exists():
        marker.touch()
        os._exit(1)
    return number * number


def list_own_frames(error):
    frames = traceback.extract_tb(error.__traceback__)
    return [(frame.name, frame.line) for frame in frames if frame.filename == __file__ and frame.name != "<module>"]


with Client(scheduler_file="scheduler.json", timeout=300) as client:
    client.wait_for_workers(2)
    print("functions:", client.gather(client.map(sum_orders, range(5000, 5008))))
    print("instance:", client.submit(Order, 2, 50).result().compute_total())
    print("returned closure:", client.submit(create_multiplier, 6).result()(7))

    words = dask.bag.from_sequence(["a rose is", "a rose", "is a rose"], npartitions=3).map(str.split).flatten()
    print("bag:", sorted(words.filter(lambda word: len(word) > 1).frequencies().compute()))

    matrix = dask.array.from_array(numpy.arange(64).reshape(8, 8), chunks=4)
    print("array:", (matrix.map_blocks(lambda block: block % 5) @ matrix.T).sum(axis=0).compute().tolist())

    table = pandas.DataFrame({"region": ["north", "south", "east"] * 20, "price": range(60)})
    frame = dask.dataframe.from_pandas(table, npartitions=4)
    frame["total"] = frame["price"].map(lambda price: Order(2, price).compute_total(), meta=("total", "int64"))
    frame = frame.map_partitions(lambda partition: partition.assign(is_large=partition["total"] > 50))
    print("dataframe:", frame.groupby("region")[["total", "is_large"]].sum().compute().sort_index().to_dict())

    try:
        client.submit(parse_order, "many").result()
    except LookupError as error:
        print("exception:", repr(error), list_own_frames(error))
        print("cause:", repr(error.__cause__), list_own_frames(error.__cause__))

    squares = client.map(square_or_exit, range(12), marker=Path("worker-exited").absolute())
    print("after the loss of a worker:", client.submit(sum, squares).result(), len(client.nthreads()))
