"""Scoring models against labelled audio."""
