"""Finds the longest Collatz sequence with a Python UDF, on PySpark in local mode.

Needs Java and `pip install pyspark`. The workers run on PYSPARK_PYTHON, or else on the Python that runs this file.
"""

import os
import sys
import time

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

SETTINGS = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}


def count_steps(number):
    step_count = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        step_count += 1
    return step_count


os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
with SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate() as spark:
    start_time = time.perf_counter()
    steps = udf(count_steps, "int", useArrow=False)("id").alias("steps")
    longest = spark.range(1, 1_000_000).select("id", steps).orderBy("steps", ascending=False).first()
    print(f"{longest.id} takes {longest.steps} steps; found in {time.perf_counter() - start_time:.2f} s")
