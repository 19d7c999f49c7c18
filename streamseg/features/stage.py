"""The rules that every stage keeps.

A stage holds constants only. What it must remember lives in a `State` that its caller owns: float32
arrays of fixed size, stream axis first, zero when a stream starts. Data is `(streams, hops, ...)`. A stage
returns as many hops as it takes, late by its `lookahead_hops`, and no result depends on how the input
was cut or on the other streams.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamseg.grid import Floats

State = dict[str, Floats]
Shapes = Mapping[str, tuple[int, ...]]
Arrays = dict[str, NDArray[Any]]


class FeatureSet(Protocol):
    """Samples `(streams, hops * HOP_SAMPLES)` to vectors `(streams, hops, width)`."""

    kind: str
    width: int
    lookahead_hops: int
    state_shapes: Shapes

    def __call__(self, samples: Floats, state: State) -> Floats: ...

    def arrays(self) -> Arrays:
        """The keyword arguments that build this feature set again."""
        ...


def new_state(shapes: Shapes, streams: int) -> State:
    return {name: np.zeros((streams, *shape), np.float32) for name, shape in shapes.items()}


def with_history(new: Floats, state: State, name: str) -> Floats:
    """Put `state[name]` in front of `new` along time, and keep as much again for the next call."""
    joined = np.concatenate((state[name], new), axis=1)
    state[name] = joined[:, new.shape[1] :]
    return joined
