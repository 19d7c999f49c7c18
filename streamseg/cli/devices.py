from streamseg.errors import InputError
from streamseg.text import printable


def devices() -> None:
    """List the sound inputs that `listen` and `serve` can use."""
    from streamseg.live.inputs.card import input_devices

    if not (found := input_devices()):
        raise InputError("no sound input was found; is this user in the audio group, and is the card free?")
    stable_names = [device.stable_name for device in found]
    sources = [f"mic:{each.stable_name if stable_names.count(each.stable_name) == 1 else each.name}" for each in found]
    width = max(map(len, sources))
    for source, device in zip(sources, found, strict=True):
        default = "  (the default: mic)" if device.is_default else ""
        print(f"{printable(source):<{width}}  {device.channels:>3} channels  {device.rate:>6} Hz{default}")
