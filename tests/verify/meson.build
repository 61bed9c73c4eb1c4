faulty_plugin = shared_module('faulty', 'faulty_plugin.c', name_prefix: '', include_directories: public_include)
test_programs += {'verify': files('test_verify.c')}
