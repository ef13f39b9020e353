"""The numbers behind the HTML report's charts. Each is small whatever the size of the table."""

from dataclasses import dataclass

Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Charts:
    """The model's charts, and the baseline's to draw under them."""
