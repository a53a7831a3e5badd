"""Rollouts, objectives and optimizers. Nothing here starts a process or touches a file."""
