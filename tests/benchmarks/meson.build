# meson test -C build --benchmark --verbose [NAME]
scripts = {'calls': [], 'capture': [], 'exploring': [], 'growth': [], 'jobs': [], 'process': [], 'propagation': [], 'tracing_time': []}
if libtorch.found()
  meta_kernels = executable(
    'meta_kernels',
    'meta_kernels.cpp',
    dependencies: libtorch,
    override_options: ['cpp_std=c++20', 'debug=false'],
    # conda's libtorch finds a newer C++ library at run time than the linker does.
    link_args: '-Wl,--allow-shlib-undefined',
    build_by_default: false,
  )
  scripts += {'meta_kernels': [meta_kernels]}
endif

foreach name, arguments : scripts
  benchmark(
    name,
    python,
    args: ['-W', 'ignore', files(name + '.py'), arguments],
    env: {'SYMSHAPE_COMMAND': symshape.full_path(), 'PYTHONPATH': meson.project_build_root() / 'src/python'},
    depends: [symshape],
    timeout: 0,
  )
endforeach
