"""Choosing a card by name. Capture through PortAudio is tested with `listen`."""

import pytest

from streamseg.live.events import Outage
from streamseg.live.inputs.card import Device, find_device

NAMES = ("USB Audio: - (hw:1,0)", "USB Audio: - (hw:2,0)", "HDA Intel: ALC892 (hw:0,0)", "pulse", "pulse-monitor")
DEVICES = [Device(number, name, 2, 48_000, name == "pulse") for number, name in enumerate(NAMES)]


@pytest.mark.parametrize(
    ("name", "number"),
    [("", 3), ("pulse", 3), ("alc892", 2), ("HDA Intel: ALC892 (hw:3,0)", 2), (NAMES[1], 1), ("hw:1,0", 0)],
)
def test_a_name_or_a_part_of_it_finds_the_card(name, number):
    assert find_device(DEVICES, name).number == number


@pytest.mark.parametrize(("name", "cause"), [("USB", "fits several inputs"), ("MADI", "streamseg devices")])
def test_a_name_that_fits_none_or_several_is_refused(name, cause):
    with pytest.raises(Outage, match=cause):
        find_device(DEVICES, name)
