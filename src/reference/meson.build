engine_sources += files(
  'apart.c',
  'binding.c',
  'compare.c',
  'exec.c',
  'feed.c',
  'integers.c',
  'lockstep.c',
  'place.c',
  'planned.c',
  'scan.c',
  'verify.c',
)
