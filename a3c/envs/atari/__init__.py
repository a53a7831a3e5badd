"""Atari games: the emulator, frames, crops and reference scores."""
