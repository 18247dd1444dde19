# libFuzzer targets, which tools/fuzz-parsers builds and runs.
exercise = static_library('exercise', 'exercise.c', 'mutate.c', dependencies: engine_dep)

foreach name : ['archive', 'size', 'tensors', 'text']
  executable(
    'fuzz_' + name,
    name + '.c',
    link_whole: exercise,
    link_args: '-fsanitize=fuzzer',
    dependencies: engine_dep,
  )
endforeach
