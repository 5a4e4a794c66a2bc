"""The immutable types that every other package shares. Values are SI."""
