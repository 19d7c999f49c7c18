"""Keeps users' text from acting on a terminal."""


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes written as escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)
