"""Programs in JavaScript, with the packages that their folder's package.json names."""

import asyncio
import shutil
import subprocess
from asyncio.subprocess import PIPE

from support.processes import missing


def installed_copy(source, folder):
    npm = shutil.which("npm") or missing("Node.js")
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("node_modules"))
    subprocess.run([npm, "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
    return folder


def node(*arguments):
    command = map(str, arguments)
    return asyncio.create_subprocess_exec("node", *command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
