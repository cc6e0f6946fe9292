"""Turns each operation into kernel calls. table.py says which function takes which."""
