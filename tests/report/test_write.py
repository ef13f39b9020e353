import errno
import os
import pickle
import stat

import pytest

import modelgate
from modelgate.errors import GateFailed, InvalidData, PolicyError
from modelgate.report.charts import Charts
from modelgate.report.files import write_atomically
from tests.report.samples import REPORTS, invalid, mixed, passing

OPENINGS = {".json": "{", ".HTML": "<!doctype", ".md": "###", ".xml": "<?xml", ".prom": "# HELP"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.mark.parametrize("build", REPORTS)
@pytest.mark.parametrize("extension", OPENINGS)
def test_the_extension_picks_the_format(tmp_path, build, extension):
    path = tmp_path / "new" / "folders" / f"report{extension}"
    build().write(path)
    assert path.read_text(encoding="utf-8").startswith(OPENINGS[extension])
    assert list(path.parent.iterdir()) == [path]


def test_unknown_formats_are_refused(tmp_path):
    with pytest.raises(PolicyError, match=r"report\.pdf.*\.json, \.html"):
        passing().write(tmp_path / "report.pdf")
    with pytest.raises(PolicyError, match="markdown"):
        passing().render("model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = tmp_path / "report.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_atomically(path, "new")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}


def test_an_error_names_the_users_path(tmp_path):
    (tmp_path / "report.json").mkdir()
    with pytest.raises(OSError, match=r"report\.json'$"):
        passing().write(tmp_path / "report.json")
    assert len(list(tmp_path.iterdir())) == 1


@posix
def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    ordinary, path = tmp_path / "ordinary", tmp_path / "report.json"
    ordinary.touch()
    write_atomically(path, "new")
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    write_atomically(path, "newer")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "latest.json").symlink_to("report.json")
    write_atomically(tmp_path / "latest.json", "new")
    assert (tmp_path / "report.json").read_text() == "new"


def checked():
    return modelgate.check({"label": [1, 0, 1], "score": [0.9, 0.2, 0.4]}, ["recall >= 0.5"])


def test_charts_are_drawn_once_and_only_for_html(monkeypatch):
    calls = []
    monkeypatch.setattr("modelgate.gate.charts.table_charts", lambda _: calls.append(1) or Charts())
    report = checked()
    for name in ("text", "json", "markdown", "junit", "prometheus"):
        report.render(name)
    assert not calls
    report.render("html")
    report.render("html")
    assert calls == [1]


def test_a_pickle_carries_the_charts_but_not_their_source():
    report = checked()
    copy = pickle.loads(pickle.dumps(report))
    assert (copy.extras.table, copy.to_dict()) == (None, report.to_dict())
    assert copy.plain().charts.model.confusion.counts == ((1, 0), (1, 1))


@pytest.mark.parametrize(("build", "kind"), [(mixed, GateFailed), (invalid, InvalidData)])
def test_exceptions_show_the_report_and_pickle(build, kind):
    with pytest.raises(kind) as raised:
        build().raise_for_verdict()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(build())
