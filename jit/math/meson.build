math_sources = files(
)
