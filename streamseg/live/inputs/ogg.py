"""Cuts an Ogg stream into its chains. Each track of a station is one, with its own title and perhaps its own codec."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from streamseg.live.inputs.icy import clean_title

OGG_MAGIC = b"OggS\0"
_HEADER_BYTES, _FLAGS_AT, _BEGINS_STREAM = 27, 5, 2


def chains(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    number, in_head = 0, True

    def chain_of(page: bytes) -> int:
        nonlocal number, in_head
        begins = bool(page[_FLAGS_AT] & _BEGINS_STREAM)
        number += begins and not in_head
        in_head = begins
        return number

    return (pages for _, pages in groupby(_pages(chunks), chain_of))


def comment_title(comments: Mapping[str, str]) -> str:
    """`Artist - Title`, as stations write it in ICY metadata."""
    lower = {key.lower(): value for key, value in comments.items()}
    return clean_title(" - ".join(filter(None, (lower.get("artist"), lower.get("title")))))


def _pages(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Whole pages. What lies between them is dropped, as a demuxer would."""
    data = b""
    for chunk in chunks:
        data, at = data + chunk, 0
        while (start := data.find(OGG_MAGIC, at)) >= 0 and (table := start + _HEADER_BYTES) <= len(data):
            body = table + data[table - 1]
            if (end := body + sum(data[table:body])) > len(data):
                break
            yield data[start:end]
            at = end
        data = data[start:] if start >= 0 else data[max(at, len(data) - len(OGG_MAGIC)) :]
