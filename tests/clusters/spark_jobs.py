"""PySpark jobs whose output is the same with any combination of CPython and Gantry as the driver and the workers."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy
import pandas
from py4j.protocol import Py4JJavaError
from pyspark.errors import PythonException
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf, udf

TAX_PERCENT = 20


@dataclass
class Order:
    quantity: int
    price: int

    def compute_total(self):
        return self.quantity * self.price * (100 + TAX_PERCENT) // 100


def parse_quantity(text):
    return int(text)


def parse_order(text):
    return Order(parse_quantity(text), 1).compute_total()


def square_or_exit(number, marker):
    """Ends its worker process the first time that `number` is 5."""
    if number == 5 and not marker.exists():
        marker.touch()
        os._exit(1)
    return number * number


def subtract_mean(group):
    return group.assign(price=group["price"] - int(group["price"].mean()))


def list_own_frames(error):
    return list(dict.fromkeys(re.findall(rf'File "{re.escape(__file__)}", line (\d+), in (\w+)', str(error))))


with SparkSession.builder.getOrCreate() as spark:
    context = spark.sparkContext
    context.setLogLevel("OFF")
    orders = context.parallelize(range(20_000), 8).map(lambda index: Order(index % 7, index))
    totals = orders.map(lambda order: (order.quantity, order.compute_total())).reduceByKey(lambda a, b: a + b, 2)
    print("rdd:", sorted(totals.collect()), orders.first())

    weights, row_count = context.broadcast(numpy.arange(4)), context.accumulator(0)
    blocks = context.parallelize([numpy.arange(8).reshape(2, 4) + offset for offset in range(4)], 2)
    blocks.foreach(lambda block: row_count.add(len(block)))
    print("numpy:", blocks.map(lambda block: block @ weights.value).sum().tolist(), row_count.value)

    table = pandas.DataFrame({"region": ["north", "south", "east"] * 20, "price": range(60)})
    frame = spark.createDataFrame(table)
    for uses_arrow in False, True:
        compute_total = udf(lambda price: Order(2, price).compute_total(), "long", useArrow=uses_arrow)
        print("udf:", frame.select(compute_total("price").alias("total")).groupBy().sum().first()[0])
    square = pandas_udf(lambda prices: prices * prices, "long")
    print("pandas udf:", frame.select(square("price").alias("square")).groupBy().sum().first()[0])
    centered = frame.groupBy("region").applyInPandas(subtract_mean, frame.schema).toPandas()
    print("pandas groups:", centered.groupby("region")["price"].max().to_dict())

    try:
        context.parallelize(["many"], 1).map(parse_order).collect()
    except (Py4JJavaError, PythonException) as error:
        print("exception:", "ValueError: invalid literal" in str(error), list_own_frames(error))

    marker = Path("worker-exited").absolute()
    squares = context.parallelize(range(12), 4).map(lambda number: square_or_exit(number, marker))
    print("after the loss of a worker:", squares.sum(), marker.exists())
