from streamseg.errors import InputError
from streamseg.text import printable


def devices() -> None:
    """List the sound inputs that `listen` and `serve` can use."""
    from streamseg.live.inputs.card import input_devices
    from streamseg.live.inputs.sound_server import server_sources

    served = [(*source, "  (PulseAudio or PipeWire)") for source in server_sources()]
    try:
        cards = input_devices()
    except InputError:
        if not served:
            raise
        cards = []
    stable_names = [card.stable_name for card in cards]
    rows = [
        (
            card.stable_name if stable_names.count(card.stable_name) == 1 else card.name,
            card.channels,
            card.rate,
            "  (the default: mic)" * card.is_default,
        )
        for card in cards
    ] + served
    if not rows:
        raise InputError("no sound input was found; is this user in the audio group, and is the card free?")
    width = max(len(name) for name, *_ in rows)
    for name, channels, rate, note in rows:
        print(f"mic:{printable(name):<{width}}  {channels:>3} channels  {rate:>6} Hz{note}")
