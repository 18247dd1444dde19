engine_sources += files(
  'gpu.c',
  'launch.c',
  'machine.c',
  'modules.c',
  'real.c',
)
