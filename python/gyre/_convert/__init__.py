"""Rewrites the syntax of a function so that its control flow and its calls go through the tracer."""
