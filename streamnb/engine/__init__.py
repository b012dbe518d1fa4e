"""The engine takes messages to predictions and lessons, and keeps the models. It knows no transport.

Start with `engine.py`, which wires the folders together. docs/architecture.md has the threads and a lesson's path.
"""
