backend_sources += files(
)
