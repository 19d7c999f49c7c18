"""Mixes stems into labelled examples that sound like broadcasting."""
