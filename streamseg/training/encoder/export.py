"""Writes a trained encoder as the ONNX graph that `features.learned` runs."""

import io
import warnings

import numpy as np
import onnx
import torch

from streamseg.features.learned import MEL_BANDS, LearnedFeatures
from streamseg.grid import FRAMES_PER_HOP
from streamseg.training.encoder.network import Encoder


def export(encoder: Encoder) -> LearnedFeatures:
    encoder = encoder.cpu().eval()
    log_mel = torch.zeros(2, 3 * FRAMES_PER_HOP, MEL_BANDS)
    histories = [f"history{index}" for index in range(len(encoder.history_shapes))]
    following = [f"next_{name}" for name in histories]
    axes = {name: {0: "streams"} for name in histories + following}
    axes |= {"log_mel": {0: "streams", 1: "frames"}, "vectors": {0: "streams", 1: "hops"}}
    file = io.BytesIO()
    # The tracing exporter is deprecated, but it records no source paths in the graph and needs no further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            encoder,
            (log_mel, *encoder.fresh_histories(log_mel)),
            file,  # type: ignore[arg-type, unused-ignore]
            input_names=["log_mel", *histories],
            output_names=["vectors", *following],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    details = {"width": str(encoder.shape.outputs), "lookahead_hops": str(encoder.shape.lookahead_hops)}
    onnx.helper.set_model_props(graph, details)
    return LearnedFeatures(np.frombuffer(graph.SerializeToString(), np.uint8))
