engine_sources += files(
  'buffers.c',
  'cache.c',
  'control.c',
  'executor.c',
  'packing.c',
  'placement.c',
  'plan.c',
  'replay.c',
  'shortcuts.c',
  'stretch.c',
  'walk.c',
)
