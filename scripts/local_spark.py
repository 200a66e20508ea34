"""A Spark session on this machine alone."""

import os
import sys

from pyspark.sql import SparkSession


def start(partitions: int) -> SparkSession:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    builder = SparkSession.builder.master("local[*]").config("spark.sql.shuffle.partitions", partitions)
    builder.config("spark.driver.memory", "12g").config("spark.driver.host", "127.0.0.1")
    builder.config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false")
    spark: SparkSession = builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark
