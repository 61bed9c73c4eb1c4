core_sources += files('convert.c')
