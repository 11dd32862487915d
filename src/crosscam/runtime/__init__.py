"""Devices, number formats and processes."""
