"""The comparison on Spark's executors. Only this package imports PySpark."""
