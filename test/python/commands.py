"""Running the command line, and scripts."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def with_examples():
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])}


def command(*words, status=0, stdin=None):
    line = [sys.executable, "-m", "anytile", *map(str, words)]
    done = subprocess.run(line, input=stdin, capture_output=True, text=True, env=with_examples())
    assert done.returncode == status, done.stderr
    return (done.stderr or done.stdout) if status else done.stdout


def environment_of(tmp_path, **settings):
    return {**with_examples(), "TRITON_CACHE_DIR": str(tmp_path / "cache"), **settings}


def python(tmp_path, script, **settings):
    """Runs a script in a fresh process with its own cache, and returns what it prints."""
    path = tmp_path / "script.py"
    path.write_text(textwrap.dedent(script))
    done = subprocess.run(
        [sys.executable, path], env=environment_of(tmp_path, **settings), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
