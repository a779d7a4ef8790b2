"""What `enable` and `disable` change, and what they do where anytile cannot work."""

import concurrent.futures
import sys

import anytile
import pytest
import triton
from anytile import patches, patching
from anytile.patching import Lifetime
from commands import python
from triton.backends import Backend, backends
from triton.compiler.code_generator import CodeGenerator
from triton.runtime.jit import JITFunction

pytestmark = pytest.mark.releases

TABLE = patches.table(None, "cpu", None, False)


@pytest.fixture(autouse=True)
def _disabled(monkeypatch):
    monkeypatch.delenv("TRITON_DEFAULT_BACKEND", raising=False)
    monkeypatch.delenv("ANYTILE_CHECKED", raising=False)
    anytile.disable()
    yield
    anytile.disable()


def state():
    """Every attribute of every owner, and the import hooks."""
    owners = [patch.owner for patch in TABLE if not isinstance(patch.owner, str)]
    return [dict(vars(owner)) for owner in owners], list(sys.meta_path)


def pretend(monkeypatch, **is_active):
    for name, answer in is_active.items():
        monkeypatch.setattr(backends[name].driver, "is_active", staticmethod(lambda answer=answer: answer))


def test_disable_restores_each_owner():
    before = state()
    anytile.enable("reference")
    anytile.enable("cpu", checked=True)
    assert state() != before
    anytile.disable()
    assert state() == before


def test_enable_changes_only_what_the_table_lists():
    listed = [patch for patch in TABLE if not isinstance(patch.owner, str)]
    before = state()[0]
    anytile.enable("cpu")
    for patch, old, new in zip(listed, before, state()[0], strict=True):
        changed = {name for name in new if name not in old or new[name] is not old[name]}
        allowed = {row.attribute for row in listed if row.owner is patch.owner and row.lifetime is Lifetime.ENABLED}
        assert changed <= allowed
        assert patch.lifetime is not Lifetime.ENABLED or patch.may_be_absent or patch.attribute in changed


def test_a_module_is_patched_when_it_is_imported(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("class Owner:\n    size = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    rows = [patching.Patch("imported_late:Owner", name, patching.value(2), "a test") for name in ("size", "gone")]
    with patching.apply(rows):
        with pytest.warns(UserWarning, match="has no gone"):
            import imported_late
        assert imported_late.Owner.size == 2
    del sys.modules["imported_late"]
    assert imported_late.Owner.size == 1


def test_a_triton_that_lacks_an_attribute_is_refused_and_left_unchanged(monkeypatch):
    monkeypatch.delattr(CodeGenerator, "visit_Subscript_Store")
    before = state()
    with pytest.raises(anytile.Error, match=r"Triton 3\.6 to 3\.9.* no CodeGenerator\.visit_Subscript_Store"):
        anytile.enable("cpu")
    assert state() == before


def test_a_patch_that_fails_takes_the_others_off():
    before = state()
    with pytest.raises(ZeroDivisionError):
        patching.apply([*TABLE, patching.Patch(JITFunction, "run", lambda stock: 1 / 0, "a test")])
    assert state() == before


def test_a_refused_enable_keeps_the_one_before():
    anytile.enable("reference")
    before = state()
    with pytest.raises(ValueError, match="unknown device"):
        anytile.enable("tpu")
    assert state() == before


def test_threads_may_enable_and_disable_at_once():
    def toggle(_):
        for _ in range(20):
            anytile.enable("cpu")
            anytile.disable()

    before, interval = state(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(toggle, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert state() == before


@pytest.fixture
def third_vendor(monkeypatch):
    """The class of a driver that is active, and that anytile does not know."""
    driver = type("Driver", (), {"is_active": staticmethod(lambda: True)})
    monkeypatch.setitem(backends, "intel", Backend(backends["amd"].compiler, driver))
    return driver


def test_another_vendor_s_gpu_keeps_its_kernels(monkeypatch, third_vendor):
    pretend(monkeypatch, amd=False, nvidia=False)
    before = state()
    with pytest.warns(RuntimeWarning, match="intel back end") as caught:
        anytile.enable()
    assert state() == before
    assert caught[0].filename == __file__


def test_a_driver_that_cannot_start_leaves_triton_as_it_is(monkeypatch):
    def start(driver):
        raise RuntimeError("cannot locate libamdhip64.so")

    pretend(monkeypatch, amd=True, nvidia=False)
    monkeypatch.setattr(backends["amd"].driver, "__init__", start)
    monkeypatch.setattr(triton.runtime.driver, "_default", None)
    before = state()
    with pytest.raises(anytile.Error, match=r"amd driver cannot start.*libamdhip64"):
        anytile.enable()
    assert state() == before


def test_beside_two_vendors_gpus_the_driver_that_was_picked_is_kept(monkeypatch, third_vendor):
    pretend(monkeypatch, amd=False, nvidia=True)
    monkeypatch.setattr(triton.runtime.driver, "_active", picked := third_vendor())
    with pytest.warns(RuntimeWarning, match="intel back end"):
        anytile.enable()
    assert triton.runtime.driver.active is picked


@pytest.mark.parametrize("has_nvidia", [False, True])
def test_an_amd_gpu_is_the_default_if_it_is_alone_or_was_picked(monkeypatch, has_nvidia):
    pretend(monkeypatch, amd=True, nvidia=has_nvidia)
    driver = object.__new__(backends["amd"].driver)
    stock = driver.launcher_cls = lambda *_: None
    monkeypatch.setattr(triton.runtime.driver, "_default", None if has_nvidia else driver)
    monkeypatch.setattr(triton.runtime.driver, "_active", driver if has_nvidia else None)
    anytile.enable()
    assert triton.runtime.driver.active is driver and driver.launcher_cls is not stock
    anytile.disable()


def test_on_an_amd_gpu_asking_for_cuda_names_the_device(monkeypatch):
    pretend(monkeypatch, amd=True, nvidia=False)
    with pytest.raises(anytile.Error, match=r'no NVIDIA GPU .* use device="hip"'):
        anytile.enable("cuda")


@pytest.mark.parametrize("options", [{"device": "cpu"}, {"checked": True}], ids=str)
def test_the_cpu_can_be_asked_for_beside_another_vendor_s_gpu(monkeypatch, options):
    pretend(monkeypatch, amd=True, nvidia=False)
    anytile.enable(**options)
    assert triton.runtime.driver.active.get_current_target().backend == "cpu"


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
def test_triton_s_default_back_end_is_obeyed(monkeypatch, vendor):
    pretend(monkeypatch, **{vendor: True})
    monkeypatch.setenv("TRITON_DEFAULT_BACKEND", "cpu")
    anytile.enable()
    assert triton.runtime.driver.active.get_current_target().backend == "cpu"


@pytest.mark.parametrize("imports", ["triton, anytile", "anytile, triton"])
def test_triton_works_where_the_library_cannot_load(tmp_path, imports):
    script = f"""
        import sys

        class OldGlibc:
            def find_spec(self, name, path, target=None):
                if name == "anytile._native":
                    raise ImportError("version `GLIBC_2.36' not found")

        sys.meta_path.insert(0, OldGlibc())
        import {imports}, anytile.language, anytile.cli

        for attempt in anytile.enable, lambda: anytile.compile("module {{}}", "cpu"):
            try:
                attempt()
            except anytile.Error as error:
                print("refused:", error)
        sys.argv = ["anytile", "doctor"]
        try:
            anytile.cli.main()
        except SystemExit as exit:
            print("status", int(exit.code))
    """
    output = python(tmp_path, script)
    reason = "anytile's native library cannot be loaded: version `GLIBC_2.36' not found"
    assert output.count(f"refused: {reason}") == 2
    assert f"library   problem: {reason}" in output
    assert output.endswith("1 problem found.\nstatus 1\n")


def test_triton_s_search_for_our_classes_meets_no_type_alias():
    """Python 3.10 takes `tuple[int]` for a class, and Triton's `issubclass` would then break `import triton`."""
    searched = [*vars(anytile.cpu.compiler).values(), *vars(anytile.cpu.driver).values()]
    assert not [value for value in searched if type(value) is type(tuple[int])]
