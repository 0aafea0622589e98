frontend_sources += files(
)
