"""Rewrites of the graph that come before lowering. pipeline.py lists them."""
