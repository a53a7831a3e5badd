"""Processes, and what they share: the supervisor, the evaluator, shared memory and counters."""
