# The C tests. The Python ones beside them drive the command, and tools/test runs both.
if get_option('python') != ''
  subdir('benchmarks')
endif

cmocka = dependency('cmocka', required: get_option('tests'))
z3 = dependency('z3', required: get_option('tests'))
if not cmocka.found() or not z3.found()
  subdir_done()
endif

support = declare_dependency(
  link_with: static_library(
    'support',
    'support.c',
    'expr/terms.c',
    dependencies: [engine_dep, cmocka],
    build_by_default: false,
  ),
  dependencies: [engine_dep, cmocka],
)

with_backend = {'SYMSHAPE_BACKEND': meson.project_build_root() / 'symshape-torch.so'}

foreach name : [
  'expr/test_decide',
  'expr/test_properties',
  'expr/test_simplify',
  'expr/test_z3',
  'fuzz/test_generator',
  'fuzz/test_planted',
  'interp/test_contexts',
  'minify/test_reducer',
  'ops/test_table',
  'runtime/test_packing',
  'graph/test_rewrite',
  'tensor/test_contents',
  'tensor/test_layout',
]
  program = executable(
    name.underscorify(),
    name + '.c',
    dependencies: [support, name.endswith('z3') ? z3 : []],
    build_by_default: false,
  )
  test(name, program, depends: backend, env: with_backend, timeout: 600)
endforeach

parsing_test = executable(
  'decompose_test_parsing',
  'decompose/test_parsing.c',
  dependencies: support,
  build_by_default: false,
)
test(
  'decompose/test_parsing',
  parsing_test,
  env: {'SYMSHAPE_TEST_LIBRARY': meson.project_source_root() / 'src/decompose/library'},
)

foreach name : ['api/test_api', 'api/test_mistakes']
  program = executable(
    name.underscorify(),
    name + '.c',
    dependencies: [symshape_dep, cmocka, dependency('glib-2.0')],
    build_by_default: false,
  )
  test(name, program, timeout: 600)
endforeach

threads_test = executable(
  'api_test_threads',
  'api/test_threads.c',
  link_with: api,
  include_directories: public_include,
  dependencies: [engine_dep, cmocka, dependency('threads')],
  build_by_default: false,
)
# GLib's own allocator hands memory between threads under a lock that ThreadSanitizer cannot see.
test('api/test_threads', threads_test, env: {'G_SLICE': 'always-malloc'}, timeout: 600)

subdir('fuzzers')
