"""Runs the commands and snippets of the README and the quick-start pages.

A page's `sh` and `python` blocks run in order, in one empty folder, against a service of the
test's own, and a block marked `title="NAME"` is written to that file. `data/` is the folder of real
files. Jobs that set no `steps` are cut short.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dipserve_models.task import parse_task
from dipserve_store.formats import decode_task
from tests.support.service import Deployment, running_service

ROOT = Path(__file__).parent.parent
MANUAL = ("python", "command-line", "files", "instruments", "mri", "speckle", "noise")
PAGES = ["README.md", *(f"docs/{name}.md" for name in MANUAL)]
SHORT_JOBS = {"PYTHONPATH": str(ROOT / "tests/client/short_jobs")}

BLOCK = re.compile(r'^( *)```(\w*)(?: title="([^"]+)")?\n(.*?)^\1```$', re.M | re.S)
# Installing and the demo have slow tests of their own.
LEFT_OUT = re.compile(
    r"^(make|pip|git|docker|source|\.|cd dipserve|python3? -m (pip|venv)|dipserve demo)\s.*"
    r"|.*\bbenchmarks\b.*",
    re.M,
)
SERVE = re.compile(r"^dipserve serve\b([^&#\n]*).*", re.M)


@pytest.fixture(scope="module")
def service():
    with running_service(environment=SHORT_JOBS) as service:
        yield service


def blocks(page):
    for indent, language, title, text in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        yield language, title, re.sub(f"(?m)^{indent}", "", text)


def check_serve(arguments, folder):
    arguments = re.sub(r"--(host|port)[ =]\S+", "", arguments)
    with Deployment(folder) as deployment:
        assert deployment.serve(*shlex.split(arguments)).api.get("/").is_success


def as_python(page, service, folder):
    """The page as one program."""
    for language, title, text in blocks(page):
        text = re.sub(r"(127\.0\.0\.1|localhost):8000", f"127.0.0.1:{service.port}", text)
        if language in ("json", "yaml") and "instrument" in text:
            parse_task(decode_task(text.encode(), f"task.{language}"))
        if title:
            yield f"__import__('pathlib').Path({title!r}).write_text({text!r}, 'utf-8')"
        elif language in ("sh", "bash", "python"):
            if language != "python":
                text = text.replace(".venv/bin/", "").replace("\\\n", "")
                text = LEFT_OUT.sub("", text.replace("\n", " \n"))
                for arguments in SERVE.findall(text):
                    check_serve(arguments, folder)
                text = SERVE.sub("", text).replace(" \n", "\n")
                command = ["bash", "-eo", "pipefail", "-xc", text]
                text = f"__import__('subprocess').run({command!r}, check=True)"
            addresses = re.findall(r"https?://[\w.:-]+", text)
            assert set(addresses) <= {service.url}, "A snippet names a host that is not the test's."
            yield text
        else:
            assert language in ("json", "yaml", "text"), f"A {language!r} block would go untested."


@pytest.mark.parametrize("page", PAGES)
def test_every_snippet_runs(page, service, tmp_path, tmp_path_factory, request):
    program = "\n".join(as_python(page, service, tmp_path_factory.mktemp("serve")))
    assert program
    if re.search(r"(?<![\w/-])data/", "".join(text for *_, text in blocks(page))):
        (tmp_path / "data").symlink_to(request.getfixturevalue("test_data"))
    environment = service.deployment.environment(url=service.url, data_dir="dipserve-data")
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment | {"no_proxy": "*"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert "about:blank" not in done.stdout, "curl was answered with a problem document."
    assert not service.api.items("/v1/jobs", status="failed")
