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
