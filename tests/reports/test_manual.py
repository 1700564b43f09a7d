import re
import runpy
from pathlib import Path


def test_the_output_in_the_manual_is_real(tmp_path, monkeypatch, capsys):
    page = Path(__file__).parents[2].joinpath("docs/debugging.md").read_text(encoding="utf-8")
    code, shown = (re.findall(f"```{x}\n(.*?)```", page, re.DOTALL) for x in ("python", "text"))
    (tmp_path / "model.py").write_text("\n\n".join(code), "utf-8")
    monkeypatch.chdir(tmp_path)
    runpy.run_path("model.py")
    printed = capsys.readouterr().out
    assert re.sub(r"\d+ lanes", "", printed) == re.sub(r"\d+ lanes", "", "".join(shown))
