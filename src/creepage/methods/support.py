"""How strongly a measurement speaks for a cause."""


def ramp(value: float | None, none_at: float, full_at: float) -> float:
    """0 at `none_at`, 1 at `full_at`, straight between; 0 where nothing was measured."""
    if value is None:
        return 0.0
    return min(1.0, max(0.0, (value - none_at) / (full_at - none_at)))
