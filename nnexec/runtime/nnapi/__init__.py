"""NNAPI's executions: requests, device buffers and futures."""
