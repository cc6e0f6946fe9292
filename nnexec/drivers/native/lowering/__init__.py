"""Turns each operation into kernel calls."""
