# libFuzzer targets, which tools/fuzz-parsers builds and runs. Any other build knows how to compile them, for lint.
common = static_library('common', 'exercise.c', 'mutate.c', dependencies: engine_dep, build_by_default: false)

foreach name : ['archive', 'size', 'tensors', 'text']
  executable(
    'fuzz_' + name,
    name + '.c',
    link_whole: common,
    link_args: '-fsanitize=fuzzer',
    dependencies: engine_dep,
    build_by_default: get_option('fuzzers'),
  )
endforeach

executable(
  'fuzz_api',
  'api.c',
  link_with: api,
  link_args: '-fsanitize=fuzzer',
  include_directories: public_include,
  dependencies: engine_dep,
  build_by_default: get_option('fuzzers'),
)
