"""Compiled code that is kept on disk."""

import concurrent.futures
import decimal
import errno
import os
import runpy
import shutil
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from support.agreement import forget_compiled_code

import plaingrad as pg
from plaingrad import settings
from plaingrad.codegen.cpu import compiler, disk, machine

X = np.array([0.5, 1.0, 2.0])
TESTS, PACKAGE = Path(__file__).parents[2], Path(pg.__file__).parent
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    machine.load_runtime()
    monkeypatch.setenv("PLAINGRAD_CACHE_DIR", str(tmp_path / "cache"))
    forget_compiled_code()
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    """Each text that LLVM is given during the test."""
    texts, compile_text = [], compiler.compile_text
    spy = lambda text, effort: texts.append(text) or compile_text(text, effort)  # noqa: E731
    monkeypatch.setattr(compiler, "compile_text", spy)
    return texts


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def afresh(transform, f, *args):
    forget_compiled_code()
    return transform(f, mode="native")(*args)


def cubes(x):
    return np.sum(x**3)


def python(script, *args, path=PACKAGE.parent):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(path), str(TESTS)])}
    command = [sys.executable, script, *map(str, args)]
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(path, text):
    path.write_text(textwrap.dedent(text))
    return path


def with_callbacks(x):
    print("twice", 2 * x[0])
    order = np.argsort(-x)
    return np.linalg.solve(np.eye(12) * x[order[0]], np.ones(12)).sum()


def test_a_hit_runs_no_pass_and_no_llvm(passes, compiled, capsys):
    for is_cold in True, False:
        passes.clear()
        compiled.clear()
        assert_allclose(afresh(pg.grad, with_callbacks, X), [0, 0, -3])
        assert capsys.readouterr().out == "twice 1.0\n"
        assert bool(passes) == bool(compiled) == is_cold


def test_a_pullback_is_kept_too(compiled):
    for is_cold in True, False:
        forget_compiled_code()
        compiled.clear()
        _, pullback = pg.vjp(lambda x: x**3, X, mode="native")
        assert_allclose(pullback(np.ones(3))[0], 3 * X**2)
        assert bool(compiled) == is_cold


def test_what_has_no_description_is_known_by_its_llvm_text(compiled):
    def f(x):
        return scipy.special.struve(1.0, x).sum()

    for is_cold in True, False:
        compiled.clear()
        assert_allclose(afresh(pg.jit, f, X), f(X))
        assert bool(compiled) == is_cold


def test_programs_that_differ_slightly_share_nothing(tmp_path):
    bodies = [
        *("x.sum() * 2", "x.sum() * 2.0000000000000004", "x.prod() * 2", "x[1:].sum() * 2"),
        *("np.copysign(x.sum(), 0.0)", "np.copysign(x.sum(), -0.0)", "np.float32(x.sum() / 3)"),
        *[f"np.array([{'1.0, ' * 99}{last}])[int(x[1]) * 99]" for last in (2.0, 3.0)],
        *("np.argsort(x)[0] * 1.0", "np.argsort(-x)[0] * 1.0", "x.sum() / 3"),
    ]
    for body in bodies:
        file = write(tmp_path / "model.py", f"import numpy as np\ndef f(x):\n    return {body}")
        f = runpy.run_path(file)["f"]
        assert_array_equal(afresh(pg.jit, f, X), f(X), strict=True)


def test_each_layout_transform_and_choice_of_variables_has_its_own_entry():
    def f(a, b):
        return np.sum(a * a * b)

    a, b = np.arange(4.0).reshape(2, 2), np.arange(4.0, 8).reshape(2, 2)
    for x in a, a.T, a[::-1], a.astype(np.float32):
        assert_allclose(afresh(pg.grad, f, x, b), 2 * x * b)
    assert_allclose(pg.grad(f, 1)(a, b), a * a)
    assert_allclose(pg.jit(f)(a, b), f(a, b))


def test_a_smaller_memory_budget_is_not_given_the_code_of_a_larger(monkeypatch, compiled):
    def f(x):
        for _ in range(2000):
            x = np.sin(x)
        return x.sum()

    roomy = afresh(pg.grad, f, np.ones(20))
    compiled.clear()
    monkeypatch.setenv("PLAINGRAD_MEMORY", "50kB")
    assert_allclose(afresh(pg.grad, f, np.ones(20)), roomy)
    assert compiled


def test_cached_code_raises_todays_message_at_todays_line(tmp_path, compiled):
    for name, blanks, word in ("old.py", 0, "low"), ("new.py", 5, "tiny"):
        text = "\n" * blanks + f"def f(x):\n if x < 0:\n  raise ValueError('{word}')\n return x"
        f = runpy.run_path(write(tmp_path / name, text))["f"]
        compiled.clear()
        with pytest.raises(ValueError, match=word) as caught:
            afresh(pg.grad, f, -1.0)
        last = traceback.extract_tb(caught.tb)[-1]
        assert (last.filename, last.lineno) == (str(tmp_path / name), blanks + 3)
    assert not compiled


def test_cached_code_calls_todays_black_box(compiled):
    def model(factor):
        @pg.custom_vjp
        def box(x):
            return float(decimal.Decimal(x) * factor)

        box.defvjp(lambda x: (box(x), None), lambda _, seed: (seed,))
        return lambda x: box(x) ** 2

    for factor in 2, 3:
        compiled.clear()
        assert afresh(pg.value_and_grad, model(factor), 1.0) == (factor**2, 2 * factor)
    assert not compiled


def flipped(data, other):
    return data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]


@pytest.mark.parametrize(
    "damaged", [lambda *_: b"", lambda data, _: data[:-9], flipped, lambda _, other: other]
)
def test_damage_is_a_miss_and_is_mended(folder, compiled, damaged):
    afresh(pg.grad, cubes, X)
    files = entries(folder)
    contents = [file.read_bytes() for file in files]
    for file, data, other in zip(files, contents, reversed(contents), strict=True):
        file.write_bytes(damaged(data, other))
    for expected in len(files), 0:
        compiled.clear()
        assert_allclose(afresh(pg.grad, cubes, X), 3 * X**2)
        assert len(compiled) == expected


@on_posix
def test_the_cache_is_private_whatever_the_umask(folder):
    usual = os.umask(0)
    try:
        afresh(pg.grad, cubes, X)
    finally:
        os.umask(usual)
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in [folder, *folder.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}


@on_posix
@pytest.mark.parametrize("fault", ["file", "folder", "link", "owner"])
def test_nothing_is_loaded_that_another_user_could_have_written(folder, monkeypatch, fault):
    key = disk.key_of("one")
    disk.write(key, b"code")
    assert disk.read(key) == b"code"
    (file,) = entries(folder)
    if fault == "link":
        file.symlink_to(file.rename(folder / "elsewhere"))
    elif fault == "owner":
        other = os.geteuid() + 1
        file.parent.rename(folder / f"code-{other}")
        monkeypatch.setattr(os, "geteuid", lambda: other)
    else:
        (file if fault == "file" else file.parent).chmod(0o770)
    assert disk.read(key) is None


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("the user's own file")
    assert_allclose(afresh(pg.grad, cubes, X), 3 * X**2)
    assert folder.read_text() == "the user's own file"


def test_a_full_disk_is_no_error_and_leaves_no_scraps(folder, monkeypatch):
    def no_room(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", no_room)
    assert_allclose(afresh(pg.grad, cubes, X), 3 * X**2)
    assert not entries(folder)


def test_an_empty_setting_turns_the_cache_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PLAINGRAD_CACHE_DIR", "")
    assert_allclose(afresh(pg.grad, cubes, X), 3 * X**2)
    assert not list(tmp_path.iterdir())


@on_posix
@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("linux", {}, "/home/me/.cache/plaingrad"),
        ("linux", {"XDG_CACHE_HOME": "/fast"}, "/fast/plaingrad"),
        ("linux", {"XDG_CACHE_HOME": "relative"}, "/home/me/.cache/plaingrad"),
        ("darwin", {}, "/home/me/Library/Caches/plaingrad"),
        ("win32", {"LOCALAPPDATA": "/local"}, "/local/plaingrad"),
    ],
)
def test_the_default_is_the_users_cache_folder(monkeypatch, platform, variables, expected):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {"HOME": "/home/me", **variables})
        patch.setattr(sys, "platform", platform)
        found = settings.cache_folder()
    assert found == Path(expected)


def test_the_least_recently_used_entries_go_and_no_other_file(folder, monkeypatch):
    monkeypatch.setenv("PLAINGRAD_CACHE_SIZE", "100kB")
    keys = [disk.key_of(str(k)) for k in range(60)]
    disk.write(keys[0], bytes(8000))
    (inner,) = folder.iterdir()
    os.utime(write(inner / "notes.txt", "mine"), (0, 0))
    for age, key in enumerate(keys[1:], 1):
        disk.write(key, bytes(8000))
        os.utime(inner / key, (age, age))
        assert disk.read(keys[0])
        assert sum(file.stat().st_size for file in entries(folder)) <= 100_000
    assert disk.read(keys[-5]) and not disk.read(keys[1])
    disk.write(disk.key_of("huge"), bytes(200_000))
    assert disk.read(keys[0]) and (inner / "notes.txt").read_text() == "mine"


def test_a_bad_size_is_named(monkeypatch):
    monkeypatch.setenv("PLAINGRAD_CACHE_SIZE", "plenty")
    with pytest.raises(ValueError, match="PLAINGRAD_CACHE_SIZE is 'plenty'"):
        afresh(pg.grad, cubes, X)


def test_readers_never_see_half_an_entry():
    key, versions = disk.key_of("one"), [bytes([k]) * 300_000 for k in range(4)]
    disk.write(key, versions[0])

    def use(contents):
        disk.write(key, contents)
        return disk.read(key)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, versions * 25)) <= set(versions)


def test_another_cpu_has_other_entries(monkeypatch, compiled):
    afresh(pg.grad, cubes, X)
    compiled.clear()
    triple, _, features = compiler._host()
    monkeypatch.setattr(compiler, "_host", lambda: (triple, "generic", features))
    assert_allclose(afresh(pg.grad, cubes, X), 3 * X**2)
    assert len(compiled) == 2


COUNTING = """
    from plaingrad.codegen.cpu import compiler
    from plaingrad.transforms.passes import pipeline
    texts, passes, compile_text = [], [], compiler.compile_text
    compiler.compile_text = lambda *args: texts.append(0) or compile_text(*args)
    driver.OBSERVERS.append(lambda *_: passes.append(0))
"""
WITH_LIBRARIES = f"""{COUNTING}
    import numpy as np, scipy.special, plaingrad as pg
    def f(a):
        return scipy.special.j0((a @ a)[0, 0]) + np.linalg.solve(a, a[0]).sum()
    a = np.eye(200) + np.arange(200) / 1e4
    value, _ = pg.value_and_grad(f, mode="native")(a)
    print(np.isclose(value, f(a)), bool(texts))
"""


@pytest.mark.slow
def test_processes_share_the_cache_and_link_the_libraries_afresh(tmp_path):
    script = write(tmp_path / "script.py", WITH_LIBRARIES)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert all(found.startswith("True") for found in pool.map(python, [script] * 2))
    assert python(script) == "True False\n"


@pytest.mark.slow
def test_another_version_of_the_compiler_has_other_entries(tmp_path):
    script = write(tmp_path / "script.py", WITH_LIBRARIES)
    copy = shutil.copytree(PACKAGE, tmp_path / "site" / "plaingrad")
    assert [python(script, path=copy.parent) for _ in range(2)] == ["True True\n", "True False\n"]
    with open(copy / "derive" / "jvp.py", "a") as file:
        file.write("# edited\n")
    assert python(script, path=copy.parent) == "True True\n"


@pytest.mark.slow
def test_a_process_whose_compiler_was_edited_since_import_keeps_nothing(tmp_path, folder):
    edit = "import plaingrad\n    open(plaingrad.__file__, 'a').write('# edited')"
    script = write(tmp_path / "script.py", f"\n    {edit}{WITH_LIBRARIES}")
    copy = shutil.copytree(PACKAGE, tmp_path / "site" / "plaingrad")
    assert python(script, path=copy.parent) == "True True\n"
    assert not entries(folder)


ACCEPTANCE = f"""{COUNTING}
    import contextlib, hashlib, io, pickle
    import numpy as np, plaingrad as pg
    from acceptance.test_programs import CASES
    for case in [case for case in CASES if case.native][::4]:
        for f in pg.value_and_grad(case.function, case.wrt, mode="native"), pg.jit(case.function):
            del texts[:], passes[:]
            np.random.seed(0)
            with contextlib.redirect_stdout(io.StringIO()):
                found = f(*case.draw(np.random.default_rng(0)))
            bits = hashlib.sha256(pickle.dumps(found)).hexdigest()
            print(case.name, bits, bool(texts), bool(passes))
"""


@pytest.mark.slow
def test_whole_programs_give_the_same_bits_from_the_cache(tmp_path):
    script = write(tmp_path / "script.py", ACCEPTANCE)
    cold, warm = ([line.split() for line in python(script).splitlines()] for _ in range(2))
    assert len(cold) > 80
    assert [row[:2] for row in warm] == [row[:2] for row in cold]
    misses = [row for row in warm if "True" in row]
    assert len(misses) <= len(warm) // 20, misses
