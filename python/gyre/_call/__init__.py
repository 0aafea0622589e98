"""The boundary between Python and a compiled program: arguments, captures, results and the cache."""
