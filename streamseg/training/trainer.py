"""One run of `streamseg train`: sees what kind of data it was given, trains in that way, and reports."""

from dataclasses import dataclass
from pathlib import Path

from streamseg.errors import InputError, UsageError
from streamseg.evaluation import folders
from streamseg.evaluation.tables import percent, summary_table
from streamseg.features.stage import FeatureSet
from streamseg.model import Model, load_model
from streamseg.model.store import FEATURE_SETS
from streamseg.options import Options
from streamseg.text import table
from streamseg.timeline.labels import LABELS
from streamseg.training.from_clips import train_from_clips
from streamseg.training.from_labels import train_from_labels
from streamseg.training.stems import MANIFEST


@dataclass
class Trainer:
    name: str
    backend: str | None
    features: str | None
    seed: int
    silence_dbfs: float
    warn: folders.Warn
    failed: bool = False
    """Whether some file could not be read, and was left out."""

    def run(self, data: Path, hours: float) -> tuple[Model, str]:
        """The model, and the text of its scores. `hours` is how much to mix if `data` is a stem manifest."""
        manifest = data / MANIFEST if data.is_dir() else data
        if manifest.suffix.lower() == ".csv" and manifest.is_file():
            return self._from_stems(manifest, hours), ""
        audio = folders.find_audio([data])
        if labelled := folders.with_label_files(audio, LABELS, self.warn):
            return self._from_labels(labelled)
        classes = folders.class_folders(data, audio, self.warn)
        if self.backend != "bdasvm":
            return self._from_clips(classes)
        try:
            labelled = folders.whole_files(classes, LABELS)
        except InputError as error:
            raise UsageError(f"{error} (for classes of your own, use --backend ape)") from None
        return self._from_labels(labelled)

    def _from_stems(self, manifest: Path, hours: float) -> Model:
        from streamseg.training.from_stems import train_from_stems  # The mixer takes a while to load.

        features, backend = self._feature_set("a stem manifest", "learned", "classic"), self.backend or "bdasvm"
        return train_from_stems([manifest], features, backend, name=self.name, hours=hours, seed=self.seed)

    def _from_labels(self, labelled: list[folders.Labelled]) -> tuple[Model, str]:
        self._feature_set("the broadcast labels", "learned")
        base = load_model(self.backend or "bdasvm")
        model, scores = train_from_labels(
            labelled, Options(base, silence_dbfs=self.silence_dbfs), name=self.name, seed=self.seed, warn=self.warn
        )
        report = f"The shipped {base.name} (old) and the new model, on held-out parts:\n{summary_table(scores)}\n"
        if scores["new"]["accuracy"] <= scores["old"]["accuracy"]:
            report += "The new model did no better there. More corrected audio may help.\n"
        return model, report

    def _from_clips(self, classes: dict[Path, list[Path]]) -> tuple[Model, str]:
        model, scores = train_from_clips(
            classes,
            self._feature_set("class folders", "texture", *FEATURE_SETS),
            name=self.name,
            seed=self.seed,
            silence_dbfs=self.silence_dbfs,
            warn=self.warn,
            on_error=self._fail,
        )
        rows = [*zip(model.classes, scores, strict=True), ("all", tuple(map(sum, zip(*scores, strict=True))))]
        cells = ([name, str(count), percent(right / count if count else None)] for name, (count, right) in rows)
        return model, table([["class", "held-out recordings", "accuracy"], *cells]) + "\n"

    def _feature_set(self, data: str, *allowed: str) -> FeatureSet:
        """The chosen one, or else the first that is allowed."""
        kind = self.features or allowed[0]
        if kind not in allowed:
            raise UsageError(f"for {data}, --features must be {' or '.join(allowed)}")
        return load_model().features if kind == "learned" else FEATURE_SETS[kind]()

    def _fail(self, error: InputError) -> None:
        self.failed = True
        self.warn(error)
