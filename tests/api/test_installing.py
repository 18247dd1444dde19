"""What `meson install` gives, and the project as a subproject."""

import os
import re
import subprocess

import pytest

from command import COMMAND, ROOT

EXAMPLE = ROOT / "examples" / "tracer.c"
STEPS = [
    "constant_pad_nd = aten.constant_pad_nd.default(x, [0, item])  # f32[1, 8*((n + 7)//8)]",
    "'this program assumes n >= 9')",
    "avg_pool1d = aten.avg_pool1d.default(constant_pad_nd, [4])  # f32[1, 2*((n + 7)//8)]",
]
BACKEND = COMMAND.with_name("symshape-torch.so")


def output_of(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_example(executable, **variables):
    """Without libtorch, it gets as far as running."""
    saved = executable.with_name("traced.py")
    environment = os.environ | {"SYMSHAPE_BACKEND": str(BACKEND)} | variables
    done = subprocess.run([executable, saved], capture_output=True, text=True, env=environment)
    assert all(step in done.stdout for step in STEPS) and "aten.item" not in done.stdout, done.stderr
    assert "f32[1, 2*((n + 7)//8)]" in output_of(COMMAND, "shapes", saved)
    if BACKEND.exists():
        assert done.stdout.endswith("at n = 10 it gives 2.5 6.5 4.75 0\n") and done.returncode == 0
    else:
        assert "needs libtorch" in done.stderr


@pytest.fixture(scope="module")
def libdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    output_of("meson", "install", "--no-rebuild", "-C", COMMAND.parent, "--destdir", root)
    return next(root.rglob("libsymshape.a")).parent


def flags(libdir, *options):
    prefix = next(folder for folder in libdir.parents if (folder / "include").exists())
    command = ("pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", *options, "symshape")
    return output_of(*command, PKG_CONFIG_PATH=str(libdir / "pkgconfig")).split()


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-x", "c++"]])
def test_the_example_builds_against_the_shared_library(compiler, libdir, tmp_path):
    output_of(
        *compiler,
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        EXAMPLE,
        *flags(libdir),
        "-o",
        tmp_path / "tracer",
    )
    check_example(tmp_path / "tracer", LD_LIBRARY_PATH=str(libdir))


def test_the_example_builds_against_the_static_library(libdir, tmp_path):
    static = [flag.replace("-lsymshape", "-l:libsymshape.a") for flag in flags(libdir, "--static")]
    output_of("cc", EXAMPLE, "-Wl,--as-needed", *static, "-o", tmp_path / "tracer")
    check_example(tmp_path / "tracer")


def test_the_libraries_export_the_headers_functions_and_nothing_else(libdir):
    declared = set(re.findall(r"\b(symshape_\w+)\(", (ROOT / "include/symshape/symshape.h").read_text()))
    shared = re.findall(r" [B-Z] (\S+)", output_of("nm", "-D", "--defined-only", libdir / "libsymshape.so"))
    static = re.findall(r" [A-Z] (\S+)", output_of("nm", "-g", "--defined-only", libdir / "libsymshape.a"))
    assert {name.partition("@@SYMSHAPE_")[0] for name in shared if "@@" in name} == set(static) == declared
    assert len(shared) == len(declared)


def test_the_library_calls_nothing_that_prints_or_exits(libdir):
    used = set(re.findall(r" U (\w+)", output_of("nm", "-D", "-u", libdir / "libsymshape.so")))
    assert "g_malloc" in used
    assert not used & {
        "abort",
        "exit",
        "_exit",
        "printf",
        "puts",
        "fputs",
        "fprintf",
        "g_print",
        "g_printerr",
        "g_log",
        "g_assertion_message_expr",
        "__assert_fail",
    }


def test_the_installed_command_runs(libdir):
    installed = next(folder for folder in libdir.parents if (folder / "bin").exists()) / "bin" / "symshape"
    assert "32*((max(h0, h1) + 31)//32)" in output_of(installed, "shapes", ROOT / "examples" / "pad.py")


def test_it_works_as_a_subproject(tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects" / "symshape").symlink_to(ROOT)
    (tmp_path / "tracer.c").write_text(EXAMPLE.read_text())
    (tmp_path / "meson.build").write_text(
        "project('user', 'c')\n"
        "executable('tracer', 'tracer.c', dependencies: dependency('symshape', fallback: 'symshape'))\n"
    )
    output_of("meson", "setup", "--buildtype=plain", tmp_path / "build", tmp_path)
    output_of("ninja", "-C", tmp_path / "build", "tracer")
    check_example(tmp_path / "build" / "tracer")
