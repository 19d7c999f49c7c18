"""A feature set and a back end, and the file that holds them."""

from streamseg.model.model import Model
from streamseg.model.store import SHIPPED_FOLDER, load_model, save_model

__all__ = ["SHIPPED_FOLDER", "Model", "load_model", "save_model"]
