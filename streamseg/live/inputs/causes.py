"""Turns whatever a reader raised into the reason of a gap and one line for people."""

import socket
import ssl
from http.client import HTTPException, IncompleteRead
from urllib.error import URLError

import av

from streamseg.errors import StreamsegError
from streamseg.live.events import Outage, Reason


def explain(error: Exception) -> Outage:
    """FFmpeg's messages hold the URL, so only their `strerror` is used."""
    match error:
        case Outage():
            return error
        case TimeoutError() | av.error.ExitError():
            return Outage(Reason.STALLED, "the source does not answer")
        case URLError(reason=Exception() as cause):
            return explain(cause)
        case IncompleteRead():
            return Outage(Reason.DISCONNECTED, "the server closed the connection")
        case HTTPException() if not isinstance(error, ConnectionError):
            return Outage(Reason.HTTP_ERROR, "the server's answer is not valid HTTP")
        case ssl.SSLCertVerificationError():
            advice = "; it must name the host in its subjectAltName" * ("mismatch" in error.verify_message)
            return Outage(
                Reason.TLS_ERROR, f"the certificate is not accepted: {error.verify_message.rstrip('.')}{advice}"
            )
        case ssl.SSLError():
            return Outage(Reason.TLS_ERROR, f"TLS failed: {error.reason}")
        case ConnectionRefusedError():
            return Outage(Reason.REFUSED, "the connection was refused")
        case ConnectionError():
            return Outage(Reason.DISCONNECTED, error.strerror or "the connection was lost")
        case socket.gaierror():
            return Outage(Reason.UNREACHABLE, f"the host was not found: {error.strerror}")
        case UnicodeError():
            return Outage(Reason.UNREACHABLE, "the host's name is not valid")
        case av.error.HTTPClientError() | av.error.HTTPServerError():
            return Outage(Reason.HTTP_ERROR, str(error.strerror))
        case OSError():
            return Outage(Reason.UNREACHABLE, error.strerror or str(error))
        case av.InvalidDataError():
            return Outage(Reason.UNREADABLE, "the data is not audio in a known format")
        case av.FFmpegError():
            return Outage(Reason.UNREADABLE, str(error.strerror))
        case StreamsegError():
            return Outage(Reason.UNREADABLE, str(error))
    return Outage(Reason.CRASHED, f"{type(error).__name__}: {error}")
