"""spark-data-test's layout, so that its imports work with only the package's name changed."""
