"""Running the command line."""

import subprocess
import sys


def command(*words, status=0):
    done = subprocess.run([sys.executable, "-m", "anytile", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout
