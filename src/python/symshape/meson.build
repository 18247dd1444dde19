python = import('python').find_installation(get_option('python'), pure: false)

if get_option('package_only')
  module_folder = python.get_install_dir() / 'symshape'
endif

extension_options = {
  'dependencies': [commands_dep, python.dependency()],
  # Meson 1.0 gets this path wrong if it lies in the source tree, as that of .deps does.
  'c_args': '-isystem' + python.get_path('include'),
  'install': true,
  'subdir': 'symshape',
}

# limited_api names the file _engine.abi3.so, which a wheel needs. pip always builds with a Meson that has it.
if meson.version().version_compare('>= 1.3')
  python.extension_module('_engine', extension_sources, limited_api: '3.10', kwargs: extension_options)
else
  python.extension_module('_engine', extension_sources, kwargs: extension_options)
endif

modules = ['__init__.py', '__main__.py', '_engine.pyi', '_errors.py', 'py.typed']
packages = ['_torch', '_fake', '_overrides', '_capture', '_convert', '_runtime', '_cli']

python.install_sources(modules, subdir: 'symshape')
foreach name : packages
  install_subdir(
    name,
    install_dir: python.get_install_dir() / 'symshape',
    exclude_directories: '__pycache__',
    install_tag: 'python-runtime',
  )
endforeach

# _runtime/native.py compiles these on the user's machine.
backend_sources = {'backend.cpp': '../../backend/torch/backend.cpp', 'backend.h': '../../backend/backend.h'}
foreach name, path : backend_sources
  configure_file(
    input: path,
    output: name,
    copy: true,
    install_dir: python.get_install_dir() / 'symshape',
    install_tag: 'python-runtime',
  )
endforeach

# The links make the build folder's src/python a place to import the package from.
foreach name : modules + packages
  custom_target(
    output: name,
    command: ['ln', '-sfn', meson.current_source_dir() / name, '@OUTPUT@'],
    build_by_default: true,
  )
endforeach
