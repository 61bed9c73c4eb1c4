test_programs += {'lower': files('fixture.c', 'test_lower.c')}
