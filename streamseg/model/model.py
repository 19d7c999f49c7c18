from dataclasses import dataclass

from streamseg.backends import Backend
from streamseg.features.stage import FeatureSet
from streamseg.timeline.labels import LABELS, SILENCE
from streamseg.timeline.records import StartRecord


@dataclass(frozen=True)
class Model:
    """Everything that decides a label. It is constant, so any number of engines can share it."""

    name: str
    classes: tuple[str, ...]
    features: FeatureSet
    backend: Backend
    switch_penalty: float = 8.0
    """The evidence, in summed log probability, that the decoder wants for a change of label."""
    confidence_curve: tuple[tuple[float, ...], tuple[float, ...]] = ((0.0, 1.0), (0.0, 1.0))
    """Points that map a span's mean probability to the share of such time that was right on held-out audio."""
    hash: str = ""
    """The start of the SHA-256 of the file that the model came from."""

    @property
    def labels(self) -> tuple[str, ...]:
        """All that a timeline of this model can hold: the back end's classes, then the gate's silence."""
        return (*self.classes, SILENCE)

    def start_record(self, source: str, start_utc: float | None) -> StartRecord:
        labels = () if self.labels == LABELS else self.labels
        return StartRecord(source, model=self.name, model_hash=self.hash, labels=labels, start_utc=start_utc)
