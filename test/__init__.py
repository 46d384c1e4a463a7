"""The tests. This file lets `test.models` be found ahead of the `test` package of Python's standard library."""
