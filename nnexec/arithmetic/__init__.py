"""Multipliers, rounding and overflow: the arithmetic that every driver must share."""
