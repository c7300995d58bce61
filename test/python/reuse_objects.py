"""A compiler launcher that spares a second build of the same sources most of its work.

    reuse_objects.py INDEX COMPILER ARGUMENT...

It copies an object of the first build only if that was made by the same command from files with
the same contents, apart from where the two source and build folders are. Otherwise it compiles.
"""

import fcntl
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path


class Build:
    def __init__(self, folder):
        self.folder = Path(folder)
        cache = (self.folder / "CMakeCache.txt").read_text()
        self.settings = dict(re.findall(r"^(\w+):\w+=(.*)", cache, re.M))
        # The build folder goes first, since it may be in the other.
        self.roots = {
            "<build>": self.settings["CMAKE_CACHEFILE_DIR"],
            "<source>": self.settings["CMAKE_HOME_DIRECTORY"],
        }

    def abstract(self, text):
        for name, root in self.roots.items():
            text = text.replace(root, name)
        return text

    def get_key(self, command):
        """The record of commands leaves out the flags that ask for dependencies."""
        return self.abstract(re.sub(r"\0-MD\0-MT\0[^\0]*\0-MF\0[^\0]*", "", "\0".join(command)))

    def digest(self, name):
        for prefix, root in self.roots.items():
            name = name.replace(prefix, root)
        if not os.path.exists(name):
            return None
        return sha256(self.abstract(Path(name).read_text("latin-1")).encode()).hexdigest()

    def write_index(self, path):
        """Lists each object that is up to date, by its command, with the files that it read."""
        ninja = [self.settings["CMAKE_MAKE_PROGRAM"], "-C", self.folder]
        listing = subprocess.run([*ninja, "-t", "deps"], capture_output=True, text=True, check=True)
        read = dict(re.findall(r"^(.*): #deps.*\(VALID\)\n((?: .*\n)*)", listing.stdout, re.M))
        index = {}
        for entry in json.loads((self.folder / "compile_commands.json").read_text()):
            command = shlex.split(entry["command"])
            output = command[command.index("-o") + 1]
            # A precompiled header has paths in it. Its contents count among each object's files.
            if output not in read or not output.endswith(".o"):
                continue
            files = [os.path.join(self.folder, line.strip()) for line in read[output].splitlines()]
            ours = [f for f in files if self.abstract(f) != f and not f.endswith((".pch", ".gch"))]
            made = (self.folder / output).stat().st_mtime_ns
            if all(os.path.exists(f) and os.stat(f).st_mtime_ns <= made for f in ours):
                digests = {name: self.digest(name) for name in map(self.abstract, ours)}
                index[self.get_key(command)] = str(self.folder / output), digests
        path.write_text(json.dumps(index))


def make_deferred_header(command):
    """Precompiles the header that `command` needs, unless that has been done."""
    if "-include-pch" not in command:
        return
    recipe = Path(command[command.index("-include-pch") + 2] + ".json")
    with recipe.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if text := file.read():
            subprocess.run(json.loads(text), check=True)
            file.truncate(0)


def main(index, *command):
    build = Build(".")
    made, digests = json.loads(Path(index).read_text()).get(build.get_key(command), (None, {}))
    output = command[command.index("-o") + 1]
    if "-emit-pch" in command:
        # Clang's takes long, and is needed only if some object cannot be copied.
        Path(output + ".json").write_text(json.dumps(command))
        Path(output).touch()
    elif made and all(build.digest(name) == digest for name, digest in digests.items()):
        shutil.copyfile(made, output)
    else:
        make_deferred_header(command)
        os.execvp(command[0], command)
    Path(command[command.index("-MF") + 1]).write_text(f"{output}:\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
