# Finds an installed libtorch, from pip, conda or an unpacked zip. It builds nothing.
project('libtorch', meson_version: '>= 1.0')

python = find_program(get_option('python'), 'python3')
found = run_command(python, files('locate.py'), get_option('root'), check: false)
if found.returncode() != 0
  error(found.stderr().strip())
endif

lines = found.stdout().strip().split('\n')
version = lines[0]
libdir = lines[1]
includedir = lines[2]

# libtorch.so has no symbol that is used directly, but loading it registers the CUDA kernels.
libtorch_dep = declare_dependency(
  version: version,
  compile_args: ['-isystem', includedir],
  link_args: [
    '-Wl,--push-state,--no-as-needed',
    libdir / 'libtorch.so',
    libdir / 'libtorch_cpu.so',
    libdir / 'libc10.so',
    '-Wl,--pop-state',
    '-Wl,-rpath,' + libdir,
  ],
  variables: {'libdir': libdir},
)
meson.override_dependency('libtorch', libtorch_dep)
