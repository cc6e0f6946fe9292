"""Rewrites of the graph that come before lowering."""
