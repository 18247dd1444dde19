engine_sources += files(
  'aliases.c',
  'fold.c',
  'fold_ranges.c',
  'functionalize.c',
  'inverse_views.c',
  'merge.c',
  'save.c',
  'specialize.c',
  'tidy.c',
)
