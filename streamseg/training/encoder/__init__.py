"""Trains the encoder of the learned feature set. The only part that needs PyTorch."""
