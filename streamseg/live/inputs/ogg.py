"""The title in an Ogg chain's comments."""

from collections.abc import Mapping

from streamseg.live.inputs.icy import clean_title


def comment_title(comments: Mapping[str, str]) -> str:
    """`Artist - Title`, as stations write it in ICY metadata."""
    lower = {key.lower(): value for key, value in comments.items()}
    return clean_title(" - ".join(filter(None, (lower.get("artist"), lower.get("title")))))
