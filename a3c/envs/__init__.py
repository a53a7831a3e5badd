"""Environments: ids, Atari, and the rest of Gymnasium. Nothing here imports torch."""
