api = static_library(
  'api',
  files(
    'call.c',
    'conditions.c',
    'context.c',
    'dlpack.c',
    'nodes.c',
    'program.c',
    'reading.c',
    'recorder.c',
    'rules.c',
    'signature.c',
    'values.c',
  ),
  include_directories: public_include,
  dependencies: engine_dep,
  gnu_symbol_visibility: 'hidden',
)

if get_option('fuzzers')
  subdir_done()
endif

version_script = meson.current_source_dir() / 'symshape.map'
shared = shared_library(
  'symshape',
  objects: api.extract_all_objects(recursive: false),
  dependencies: engine_dep,
  link_args: ['-Wl,--version-script=' + version_script],
  link_depends: version_script,
  version: '0.2.0',
  install: true,
)

# The engine's own names are short, so the static library is one object in which only the API's are global.
custom_target(
  input: [api, engine],
  output: 'libsymshape.a',
  command: [
    find_program('seal.sh'),
    '@OUTPUT@',
    cc.cmd_array(),
    get_option('b_lto') ? ['-flto', '-O2', '-ffp-contract=off'] + cc.get_supported_link_arguments('-flinker-output=nolto-rel') : [],
    '-Wl,--whole-archive',
    '@INPUT@',
  ],
  install: true,
  install_dir: get_option('libdir'),
)

install_headers(meson.project_source_root() / 'include/symshape/symshape.h', subdir: 'symshape')
import('pkgconfig').generate(
  name: 'symshape',
  description: 'Exact symbolic shapes for traced PyTorch programs',
  libraries: ['-L${libdir}', '-lsymshape'],
  libraries_private: ['-lm'],
  requires_private: ['glib-2.0', 'gmodule-no-export-2.0', 'libzip', 'yajl'],
)

symshape_dep = declare_dependency(link_with: shared, include_directories: public_include)
meson.override_dependency('symshape', symshape_dep)
