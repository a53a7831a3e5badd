"""Networks: an encoder, a core and heads, built from a ModelSpec.

Shapes are time-major throughout: T steps, B environments.
"""
