project(
  'symshape',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wmissing-prototypes',
    '-Wvla',
    # Rules share one signature, and table rows leave out the columns that they do not use.
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    # Sizes follow from floats as the kernels round them, one operation at a time.
    '-ffp-contract=off',
  ),
  '-DSYMSHAPE_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)

if get_option('fuzzers')
  # libFuzzer steers by the coverage of the engine.
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system', required: false)
gmodule = dependency('gmodule-no-export-2.0', include_type: 'system', required: false)
libzip = dependency('libzip', required: false)
yajl = dependency('yajl', required: false)

# One message names all that is missing, because pip shows the end of a failed build to one who knows no Meson.
missing = []
missing += glib.found() and gmodule.found() ? [] : ['GLib 2.68 or later']
missing += libzip.found() ? [] : ['libzip']
missing += yajl.found() ? [] : ['yajl']
builds_package = get_option('package_only') or get_option('python') != ''
if builds_package
  python_headers = import('python').find_installation(get_option('python')).get_path('include')
  missing += import('fs').is_file(python_headers / 'Python.h') ? [] : ['Python']
endif
if missing.length() > 0
  error('\n'.join(
    'cannot find the development files of ' + ', '.join(missing) + '. Install them, and try again:',
    '  Debian, Ubuntu:  apt-get install pkg-config libglib2.0-dev libzip-dev libyajl-dev python3-dev',
    '  Fedora:          dnf install pkgconf-pkg-config glib2-devel libzip-devel yajl-devel python3-devel',
    '  conda:           conda install -c conda-forge pkg-config glib libzip yajl zlib',
  ))
endif
engine_dependencies = [
  glib,
  gmodule,
  libzip,
  yajl,
  dependency('dl'),
  dependency('threads'),
  cc.find_library('m', required: false),
]

public_include = include_directories('include')
subdir('src')
if get_option('fuzzers')
  subdir('src/api')
  subdir('tests/fuzzers')
  subdir_done()
endif

subdir('src/cli')

# The CUDA runtime is linked statically, so the module loads on any machine and then asks for a driver.
toolkit = get_option('toolkit_root')
if toolkit == ''
  nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
  toolkit = nvcc.found() ? import('fs').parent(import('fs').parent(nvcc.full_path())) : ''
endif
has_toolkit = toolkit != ''
if has_toolkit
  toolkit_headers = declare_dependency(compile_args: toolkit == '/usr' ? [] : ['-isystem', toolkit / 'include'])
  cudart = cc.find_library(
    'cudart_static',
    dirs: [toolkit / 'lib64', toolkit / 'lib'],
    required: get_option('cuda'),
  )
  has_nvtx = cc.has_header('nvtx3/nvToolsExt.h', dependencies: toolkit_headers, required: get_option('cuda'))
  has_toolkit = cudart.found() and has_nvtx
endif

module_folder = get_option('libdir') / 'symshape'
if builds_package
  subdir('src/python/extension')
  subdir('src/python/symshape')
endif

toolkit_module = []
if has_toolkit
  toolkit_module = shared_module(
    'symshape-cuda',
    'src/backend/cuda/toolkit.c',
    name_prefix: '',
    include_directories: 'src',
    dependencies: [toolkit_headers, cudart, dependency('threads'), dependency('dl'), cc.find_library('rt')],
    link_args: ['-Wl,--no-undefined', '-Wl,--exclude-libs,ALL'],
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: module_folder,
  )
endif

if get_option('package_only')
  subdir_done()
endif

subdir('src/api')

symshape = executable('symshape', 'tools/symshape/main.c', dependencies: commands_dep, install: true)

# The back end is the only C++, and is left out where there is no libtorch.
libtorch = dependency('libtorch', fallback: 'libtorch', required: get_option('execution'))
backend = []
if libtorch.found() and add_languages('cpp', native: false, required: get_option('execution'))
  libdir = libtorch.get_variable('libdir')
  cuda_graphs = []
  if has_toolkit and import('fs').exists(libdir / 'libtorch_cuda.so')
    cuda_graphs = declare_dependency(
      compile_args: '-DWITH_CUDA_GRAPHS',
      dependencies: toolkit_headers,
      link_args: [libdir / 'libtorch_cuda.so', libdir / 'libc10_cuda.so'],
    )
  endif
  backend = shared_module(
    'symshape-torch',
    'src/backend/torch/backend.cpp',
    name_prefix: '',
    include_directories: 'src/backend',
    dependencies: [libtorch, cuda_graphs],
    gnu_symbol_visibility: 'hidden',
    override_options: ['cpp_std=c++20', 'debug=false', 'optimization=1'],
    install: true,
    install_dir: module_folder,
    install_rpath: libdir,
  )
endif

executable('example-tracer', 'examples/tracer.c', dependencies: symshape_dep, build_by_default: false)
alias_target('command', [symshape, backend, toolkit_module])

subdir('tests')

summary('symshape run', libtorch.found(), bool_yn: true)
summary('CUDA Toolkit', has_toolkit, bool_yn: true)
