test_sources = files(
)
