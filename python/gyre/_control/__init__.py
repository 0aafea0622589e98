"""Records branches and loops, and joins what their paths leave behind."""
