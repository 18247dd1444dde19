engine_sources += files(
  'alike.c',
  'arithmetic.c',
  'builder.c',
  'dead.c',
  'formula.c',
  'graph.c',
  'modules.c',
  'overloads.c',
  'partial.c',
  'ranges.c',
  'rewrite.c',
)
