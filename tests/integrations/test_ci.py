"""The GitHub Action, the pre-commit hook and the GitLab recipe."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from modelgate.cli.group import main

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}

installs = pytest.mark.skipif(
    not os.environ.get("MODELGATE_TEST_INSTALLS"), reason="installs packages: set MODELGATE_TEST_INSTALLS=1"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def call(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@pytest.fixture
def runner(project):
    """Runs a step of action.yml as GitHub does."""
    temp = project / "runner temp"
    temp.mkdir()

    def run(step_id, **inputs):
        known = {f"inputs.{name}": spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        known |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        known["steps.python.outputs.python-path"] = sys.executable

        def expand(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: known[found[1]], text)

        step = STEPS[step_id]
        files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        paths = files | {"RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT, "GITHUB_WORKSPACE": project}
        environment = os.environ | paths | {name: expand(value) for name, value in step["env"].items()}
        folder = expand(step.get("working-directory", "."))
        done = call("bash", "-eo", "pipefail", "-c", step["run"], env=environment, cwd=folder)
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        summary = files["GITHUB_STEP_SUMMARY"].read_text("utf-8")
        return SimpleNamespace(code=done.returncode, log=done.stdout, outputs=outputs, summary=summary)

    return run


@pytest.fixture
def action(runner, project):
    """The gate step, with this environment in the place of the installed one."""
    (project / "runner temp/modelgate").symlink_to(Path(sysconfig.get_path("scripts")).parent)
    return lambda **inputs: runner("gate", **inputs)


def test_a_failure_is_summarised_and_marked_on_the_policy(action, gate):
    gate("recall >= 0.7", "precision >= 0.7", name="team/m.yaml", head="data: ../predictions.csv")
    done = action(policy="m.yaml", working_directory="team")
    assert (done.code, done.outputs["verdict"]) == (1, "fail")
    assert "::error file=team/m.yaml,line=4," in done.log
    assert "0.600" in done.summary
    assert json.loads(Path(done.outputs["report"]).read_text())["verdict"] == "fail"


def test_inputs_stay_text(action, project):
    odd = "--first-run $(touch ran) `touch ran`; 'a' \"b\" \\ $HOME.csv"
    (project / "predictions.csv").rename(project / odd)
    rules = "recall >= 0.7\r\n\n  auc > baseline\n"
    done = action(data=f"{odd}\n", rules=rules, first_run="true", reports="a b.xml\nc.md")
    assert (done.code, done.outputs["verdict"]) == (0, "pass"), done.log
    assert {path.name for path in project.iterdir()} == {odd, "a b.xml", "c.md", "runner temp"}


@pytest.mark.parametrize(
    ("head", "code", "verdict"),
    [("data: absent.csv", 3, "invalid"), ("data: predictions.csv\nconfidence: 0.95", 4, "inconclusive")],
)
def test_the_other_verdicts(action, gate, head, code, verdict):
    done = action(policy=gate("recall >= 0.7", head=head).name)
    assert (done.code, done.outputs["verdict"]) == (code, verdict)
    assert verdict in done.summary.lower()


def test_a_bad_policy_is_an_error(action, gate):
    done = action(policy=gate("recal >= 0.7").name)
    assert (done.code, done.outputs) == (2, {"verdict": "error"})
    assert 'Did you mean "recall"?' in done.summary
    assert "::error file=model.gate.yaml,line=3," in done.log


def test_first_run_is_true_or_false(action, gate):
    done = action(policy=gate("recall >= 0.7").name, first_run="no")
    assert (done.code, done.log) == (2, "::error title=modelgate::first-run must be true or false.\n")


def git(folder, *arguments):
    settings = ("user.name=a", "user.email=a@example.com", "protocol.file.allow=always")
    done = call("git", *(word for each in settings for word in ("-c", each)), "-C", folder, *arguments)
    assert done.returncode == 0, done.stdout
    return done.stdout.strip()


def commit(folder, files):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--initial-branch=main")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def pull_request(action, runner, project):
    """Runs the diff step in a shallow checkout. Its gate extends a file in a submodule."""
    shared, origin, checkout = (project / name for name in ("shared", "origin", "a checkout"))
    commit(shared, {"base.yaml": "checks: [auc >= 0.8]"})
    commit(origin, {"team/gates/a.gate.yaml": "extends: ../../shared/base.yaml\ndata: ../p.csv"})
    git(origin, "submodule", "add", shared.as_uri(), "shared")
    base = commit(origin, {})
    git(origin, "switch", "--create", "change")
    commit(origin, {"team/gates/new.gate.yaml": "checks: [auc >= 0.5]"})
    git(project, "clone", "--depth=1", "--recurse-submodules", origin.as_uri(), checkout)

    def run(policy="gates/a.gate.yaml", against=base):
        return runner("diff", policy=policy, diff_against=against, working_directory="a checkout/team")

    return checkout, run


@needs("git")
def test_a_policy_is_compared_with_the_base_commit_and_its_parent_there(pull_request):
    checkout, run = pull_request
    done = run()
    assert (done.code, "no change" in done.summary) == (0, True), done.log
    (checkout / "shared/base.yaml").write_text("checks: [auc >= 0.7]")
    done = run("gates", "main")
    assert done.code == 1, done.log
    assert "- auc >= 0.8\n+ auc >= 0.7" in done.summary
    assert git(checkout, "diff", "--staged") == ""


@needs("git")
def test_a_policy_that_cannot_be_compared(pull_request):
    checkout, run = pull_request
    done = run("gates/new.gate.yaml")
    assert (done.code, "A new policy" in done.summary) == (0, True), done.log
    (checkout / "team/gates/a.gate.yaml").unlink()
    for done in (run("gates"), run(against="--absent"), run(""), run("../../shared/base.yaml")):
        assert (done.code, "could not be compared" in done.summary) == (2, True), done.log


def test_every_input_is_used_and_none_is_spliced_into_a_script():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())
    assert set(re.findall(r"inputs\.([\w-]+)", json.dumps(STEPS))) == set(ACTION["inputs"])
    script = (ROOT / ".github/action.sh").read_text()
    assert set(re.findall(r"\$(GATE_\w+)", script)) == set(STEPS["gate"]["env"]) - {"PYTHON"}


@installs
def test_the_action_installs_itself(runner, project):
    installed = runner("install", extras="delta")
    assert installed.code == 0, installed.log
    assert call(project / "runner temp/modelgate/bin/python", "-c", "import deltalake").returncode == 0
    assert runner("gate", data="predictions.csv", rules="recall >= 0.7").outputs["verdict"] == "pass"


@needs("actionlint")
@needs("shellcheck")
def test_workflows_and_scripts_lint(project, example):
    # actionlint reads a local action through the workflows that use it, from the root of a repository.
    call("git", "init", check=True)
    shutil.copytree(ROOT / ".github", ".github")
    (project / ".github/workflows/docs.yml").write_text(example("ci.md", "runs-on"))
    for home in (project, project / "tools/modelgate"):
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "action.yml", home)
    (project / "install.sh").write_text(STEPS["install"]["run"])
    scripts = ["install.sh", ".github/action.sh", ".github/diff.sh", ROOT / ".ci/pipelines.sh"]
    for done in (call("actionlint"), call("shellcheck", "--shell=bash", *scripts)):
        assert done.returncode == 0, done.stdout


@installs
@needs("pre-commit")
def test_the_hook_lints_gate_files(project, gate, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    assert call("pre-commit", "validate-config", ROOT / ".pre-commit-config.yaml").returncode == 0
    gate("recall >= 0.7", name="good.gate.yaml")
    gate("recall >= 70", name="bad.gate.yaml")
    gate("recall >= 70", name="other.yaml")
    call("git", "init", check=True)
    call("git", "add", ".", check=True)
    done = call("pre-commit", "try-repo", ROOT, "modelgate-lint", "--all-files")
    assert done.returncode == 1
    assert re.findall(r"\S+\.yaml:\d+", done.stdout) == ["bad.gate.yaml:3"], done.stdout


def test_the_gitlab_job_leaves_its_artifacts(gate, example):
    gate("recall >= 0.7", "precision >= 0.7", name="fraud.gate.yaml")
    job = yaml.safe_load(example("ci.md", "artifacts:"))["gate"]
    (command,) = job["script"]
    assert CliRunner().invoke(main, shlex.split(command)[1:]).exit_code == 1
    assert all(Path(path).is_file() for path in job["artifacts"]["paths"])
    assert ElementTree.parse(job["artifacts"]["reports"]["junit"]).getroot().get("failures") == "1"


def test_a_folder_with_a_broken_gate_is_an_error_that_reports_the_others(action, gate):
    for name, rule in {"broken": "recal >= 0.7", "strict": "precision >= 0.7"}.items():
        gate(rule, name=f"gates/{name}.gate.yaml", head="data: ../predictions.csv")
    done = action(policy="gates")
    assert (done.code, done.outputs["verdict"]) == (2, "error")
    assert "1 of 2 gates could not run, 1 failed" in done.summary
    assert "::error file=gates/strict.gate.yaml,line=3," in done.log
    assert len(json.loads(Path(done.outputs["report"]).read_text())["gates"]) == 2
