"""Where audio comes from. Every source yields `grid.Block`s: mono 16 kHz audio, or missing time."""
