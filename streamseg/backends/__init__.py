"""From feature vectors to a probability for each class. Back ends have no state."""

from typing import Protocol

from streamseg.features.stage import Arrays
from streamseg.grid import Floats


class Backend(Protocol):
    kind: str
    code_width: int

    def encode(self, vectors: Floats) -> Floats:
        """What the smoother should average: `(rows, feature width)` to `(rows, code_width)`."""
        ...

    def probabilities(self, codes: Floats) -> Floats:
        """Averaged codes `(rows, code_width)` to `(rows, classes)`."""
        ...

    def arrays(self) -> Arrays:
        """The keyword arguments that build this back end again."""
        ...
