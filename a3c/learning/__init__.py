"""The mathematics: networks, rollouts, returns, the loss and the optimizer. No processes or files.

Shapes are time-major throughout: T steps, B environments, A actions.
"""
