# embed.process('name.py') makes name.py.inc, which is the file's text as a C string literal.
embed = generator(
  find_program('../tools/embed.py'),
  output: '@PLAINNAME@.inc',
  arguments: ['@INPUT@', '@OUTPUT@'],
)

# The layers, lowest first. docs/architecture.md says what each is for.
engine_sources = []
subdir('base')
subdir('expr')
subdir('tensor')
subdir('ops')
subdir('graph')
subdir('syntax')
subdir('decompose')
subdir('interp')
subdir('formats')
subdir('analysis')
subdir('transform')
subdir('trace')
subdir('report')
subdir('backend')
subdir('runtime')
subdir('reference')
subdir('minify')
subdir('fuzz')

engine = static_library(
  'engine',
  engine_sources,
  c_args: ['-DBACKEND_INSTALL_DIR="@0@"'.format(get_option('prefix') / get_option('libdir') / 'symshape')],
  dependencies: engine_dependencies,
  gnu_symbol_visibility: 'hidden',
)

engine_dep = declare_dependency(
  link_with: engine,
  include_directories: '.',
  dependencies: engine_dependencies,
)
