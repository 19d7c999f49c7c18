"""The labels of the shipped models."""

SPEECH = "speech"
SPEECH_MUSIC = "speech_music"
SPEECH_NOISE = "speech_noise"
MUSIC = "music"
NOISE = "noise"
SILENCE = "silence"

CLASSES = (SPEECH, SPEECH_MUSIC, SPEECH_NOISE, MUSIC, NOISE)
"""What a back end tells apart. Silence is decided by level."""
LABELS = (*CLASSES, SILENCE)
WITH_SPEECH = frozenset({SPEECH, SPEECH_MUSIC, SPEECH_NOISE})
WITH_MUSIC = frozenset({SPEECH_MUSIC, MUSIC})
UNLABELLED = -1
"""In arrays of indices into `LABELS`: a hop without a label."""
