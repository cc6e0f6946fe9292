"""Multipliers, rounding, sampling and overflow: the arithmetic that every driver must share."""
