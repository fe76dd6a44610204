"""The HTTP adapter.

A request passes `tracing` and `auth`. Then `predict` answers it, in its own or another server's
protocol, or it goes through `auditing` to one of the `routes`.
"""
