test(
  'options_doc',
  executable(
    'test_options_doc',
    'test_options_doc.c',
    c_args: '-DOPTIONS_PAGE="@0@"'.format(meson.project_source_root() / 'docs/options.md'),
    include_directories: private_include,
    link_with: test_support,
    dependencies: [check_dep, nettransform_dep],
  ),
)

operators_page = executable(
  'operators_page',
  'operators_page.c',
  include_directories: [public_include, private_include],
  link_with: library_for_tests,
  dependencies: core_deps,
)
test('operators_doc', operators_page, args: ['check', meson.project_source_root() / 'docs/operators.md'])

# The rest need nothing but Python's standard library, which meson itself runs on.
python = find_program('python3')

compile_headers = files('compile_headers.py')
test('headers_as_c', python, args: [compile_headers, cc.cmd_array(), '-xc', '-std=c11'], timeout: 300)
cpp_compiler = find_program('c++', 'g++', 'clang++', required: false)
if cpp_compiler.found()
  test(
    'headers_as_cpp',
    python,
    args: [compile_headers, cpp_compiler.full_path(), '-xc++', '-std=c++11'],
    timeout: 300,
  )
endif

test_programs += {'stopwatch': files('test_stopwatch.c', '../../tools/stopwatch.c')}
test_programs += {'tune_search': files('test_tune_search.c', '../../tools/tune_search.c')}

if not get_option('tools')
  subdir_done()
endif

command_suites = ['usage', 'inspect', 'transform', 'run', 'bench', 'bad_input', 'caffe2_habits']
command_suites += 'check_backend'
command_suites += 'report'
command_suites += ['profile', 'progress']
programs = [nettransform_command]
program_paths = {'NETTRANSFORM': nettransform_command.full_path()}
command_suites += 'backends'
programs += test_plugins['cards']
program_paths += {'CARDS_PLUGIN': test_plugins['cards'].full_path()}
if get_option('examples')
  command_suites += 'examples'
  programs += [embed_example, run_plugin_example, dense_plugin, custom_op_example]
  program_paths += {'EMBED': embed_example.full_path(), 'RUN_PLUGIN': run_plugin_example.full_path()}
  program_paths += {'DENSE_PLUGIN': dense_plugin.full_path()}
  program_paths += {'CUSTOM_OP': custom_op_example.full_path()}
endif

saving_plugin = shared_module('saving', 'saving_plugin.c', name_prefix: '', include_directories: public_include)
command_suites += ['cache', 'fallback']
programs += saving_plugin
program_paths += {'SAVING_PLUGIN': saving_plugin.full_path()}

slow_plugin = shared_module('slow', 'slow_plugin.c', name_prefix: '', include_directories: public_include)
command_suites += 'tune'
programs += slow_plugin
program_paths += {'SLOW_PLUGIN': slow_plugin.full_path()}

if has_server
  command_suites += ['serve_protocol', 'serve_load']
endif

command_suites += 'verify'
programs += faulty_plugin
program_paths += {'FAULTY_PLUGIN': faulty_plugin.full_path()}

if get_option('examples')
  command_suites += 'docs'
  program_paths += {'C_COMPILER': ' '.join(cc.cmd_array())}
  test(
    'libonnxifi',
    executable(
      'test_libonnxifi',
      'test_libonnxifi.c',
      include_directories: [public_include, private_include],
      link_with: [libonnxifi, test_support],
      dependencies: [check_dep, nettransform_dep],
    ),
    env: {'NETTRANSFORM_ONNXIFI_PLUGINS': dense_plugin.full_path()},
    depends: dense_plugin,
  )
endif

foreach name : command_suites
  test(
    'command_' + name,
    python,
    args: ['-B', '-m', 'unittest', 'test_' + name],
    workdir: meson.current_source_dir(),
    env: program_paths,
    depends: programs,
    timeout: 300,
  )
endforeach
