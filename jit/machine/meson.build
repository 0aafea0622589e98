backend_sources += files('choice.cc')
