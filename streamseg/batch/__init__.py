"""Whole files and archives."""
