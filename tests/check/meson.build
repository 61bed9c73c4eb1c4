test_programs += {'check_backend': files('test_check_backend.c')}
