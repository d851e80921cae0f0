"""The rules of the `recommended` preset. docs/advice.md explains each."""
