"""Keeps users' text from acting on a terminal."""


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes written as escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
