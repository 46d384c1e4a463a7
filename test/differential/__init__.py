"""The differential fuzzer of the whole compiler. docs/building.md describes it."""
