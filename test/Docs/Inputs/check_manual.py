"""check_manual.py BUILD [PAGE...]: runs the examples of the manual, and follows its links.

Each page runs block by block, in a scratch folder that looks like the repository's root. It has a
float model.onnx, the same in 8 bits as model.mlir, and an input x.npy. Python has that input as
`x`, and more in `batches`.

- `sh` and `python` blocks must run. CUDA commands get the simulator's driver.
- `mlir` must verify. After a first line `// qops-opt FLAGS`, the next block must be the result.
- `output` must be what the block before it printed, with `...` for anything.
- `text` and `json` may hold no command.
- A block that starts with a file's name in a comment is saved there for later blocks.
- A block that starts with `from PATH` in a comment must quote that file, with `...` for a gap.

A command that cannot run here says why in a comment, as does the first line of such a Python block:
"needs a GPU", "needs PyTorch", "downloads" or "takes minutes".
"""

import contextlib
import difflib
import io
import multiprocessing
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import samples

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(r"^( *)```(\S*)\n(.*?)^\1```", re.M | re.S)
EXCUSE = re.compile(r"(#|//) .*(needs a GPU|needs PyTorch|downloads|takes minutes)")
# These would build, install, or start the tests anew from within them.
HEAVY = re.compile(
    r"scripts/(build|demo|gpu-kit|sanitize|test)|pip (install|wheel)|apt-get"
    r"|examples/(?!plugin)[\w-]+/run"
)


class Fault(Exception):
    pass


def run(command, source=None, stderr=subprocess.PIPE):
    result = subprocess.run(
        command, input=source or "", text=True, stdout=subprocess.PIPE, stderr=stderr, check=False
    )
    if result.returncode != 0:
        raise Fault(f"exit code {result.returncode}\n{result.stdout}{result.stderr or ''}")
    return result


def matches(pattern, text):
    """Whether `text` is `pattern`, in which `...` stands for anything. Spacing is free."""
    position, (first, *rest) = 0, ("".join(part.split()) for part in pattern.split("..."))
    text = "".join(text.split())
    if not rest:
        return text == first
    for part in [first, *rest]:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return text.startswith(first) and text.endswith(rest[-1])


def define_operands(source):
    """If `source` is a single op, puts a definition of its operands before it."""
    op = re.fullmatch(r"%[^=]*=([^:]*): \(([^()]*)\)\s*->[^=]*(axis =[^=]*)?", source)
    if not op:
        return source
    names = ", ".join(re.findall(r"%\w+", op[1]))
    return f"{names} = builtin.unrealized_conversion_cast to {op[2]}\n{source}"


class Page:
    """What one block leaves for the next."""

    def __init__(self):
        self.variables = samples.get_variables()
        self.printed = None
        self.transformed = None

    def check(self, language, text):
        head, _, body = text.partition("\n")
        if quoted := re.fullmatch(r"(#|//) from (\S+)", head):
            if not matches(f"...{body}...", (ROOT / quoted[2]).read_text()):
                raise Fault(f"{quoted[2]} does not have these lines")
            return
        if named := re.fullmatch(r"(#|//) ([\w/-]+\.\w+)", head):
            path = Path(named[2]).resolve()
            if not path.is_relative_to(Path.cwd()):
                raise Fault(f"this would write to {path}; a quotation starts with `from`")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if language != "mlir":
                return
        if language != "sh" and EXCUSE.match(head):
            return
        if not hasattr(self, f"check_{language}"):
            raise Fault(f"a '{language}' block must start with a file's name, or `from` and a path")
        getattr(self, f"check_{language}")(text)

    def check_text(self, text):
        if re.search(r"^(\$ |qops-\w+ )", text, re.M):
            raise Fault("a command belongs in an `sh` block")

    check_json = check_text

    def check_sh(self, text):
        commands = []
        for line in text.replace("\\\n", "").splitlines():
            if not EXCUSE.search(line):
                if HEAVY.search(line):
                    raise Fault(f"this must say that it takes minutes: {line}")
                commands.append(line)
                continue
            for path in re.findall(r"(?<![\w/])(?:scripts|examples|benchmarks)/[\w./-]+", line):
                if not Path(path).exists():
                    raise Fault(f"there is no {path}")
        # The folder and the variables carry over to the next block, as at a terminal.
        script = "\n".join(['. "$0"', *commands, '{ export -p; echo "cd ${PWD@Q}"; } >"$0"'])
        state = Path.home() / ".shell"
        state.touch()
        shell = ["timeout", "120", "bash", "-eo", "pipefail", "-c", script, state]
        self.printed = run(shell, stderr=subprocess.STDOUT).stdout

    def check_python(self, text):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(text, self.variables)
        self.printed = printed.getvalue()

    def check_output(self, text):
        if self.printed is None or not matches(text, self.printed):
            raise Fault(f"the block before printed:\n{self.printed}")
        self.printed = None

    def check_mlir(self, text):
        command = re.match(r"// qops-opt (.*)", text)
        result = run(
            ["qops-opt", *shlex.split(command[1] if command else "")], define_operands(text)
        )
        got, self.transformed = self.transformed, result if command else None
        if not got:
            return
        if got.stdout != result.stdout:
            lines = result.stdout.splitlines(), got.stdout.splitlines()
            raise Fault("\n".join(difflib.unified_diff(*lines, "page", "qops-opt", lineterm="")))
        for remark in re.findall(r"// (remark: .*)", text):
            if remark not in got.stderr:
                raise Fault(f"qops-opt did not say: {remark}\n{got.stderr}")


def find_broken_links(page):
    for link in re.findall(r"\]\(([^):]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield link
        elif anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.M)
            if anchor not in (
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ):
                yield link


def check_page(page, template):
    """Runs in a process of its own. Returns the number of blocks, and the faults."""
    folder = tempfile.mkdtemp(dir=template.parent)
    shutil.copytree(template, folder, symlinks=True, dirs_exist_ok=True)
    os.chdir(folder)
    os.environ["HOME"] = folder
    faults = [f"{page}: broken link {link}" for link in find_broken_links(page)]
    text, state = page.read_text(), Page()
    blocks = list(BLOCK.finditer(text))
    for block in blocks:
        place = f"{page}:{text.count(chr(10), 0, block.start()) + 1}"
        try:
            state.check(block[2], re.sub(f"(?m)^{block[1]}", "", block[3]))
        except Fault as fault:
            faults.append(f"{place}: {fault}")
        except Exception:
            faults.append(f"{place}: {traceback.format_exc()}")
    if state.transformed:
        faults.append(f"{page}: the last `// qops-opt` block has no result after it")
    return len(blocks), faults


def make_template(folder, build):
    """The folder that each page starts with, and the environment."""
    (folder / ".bin").mkdir(parents=True)
    for entry in ROOT.iterdir():
        if entry.is_dir() and not entry.name.startswith((".", "build")):
            (folder / entry.name).symlink_to(entry)
    (folder / "build").symlink_to(build)
    for name, variable in [("cc", "CC"), ("c++", "CXX")]:
        if variable in os.environ:
            (folder / ".bin" / name).symlink_to(shutil.which(os.environ[variable]))
    paths = [build / "bin", folder / ".bin", Path(sys.executable).parent, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, paths))
    os.environ["PYTHONPATH"] = str(build / "python")
    os.environ["QOPS_CACHE_DIR"] = "off"
    sys.path.insert(0, str(build / "python"))
    # A process reads this when it starts, so it serves commands but not Python blocks.
    drivers = [build / "lib/cuda-sim", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, drivers))
    samples.write_files(folder)


def main(build, *names):
    build = Path(build).resolve()
    pages = [Path(name).resolve() for name in names]
    pages = pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    # Of these pages, only the links are checked.
    others = [] if names else [ROOT / "CHANGELOG.md", *ROOT.glob("examples/**/README.md")]
    broken = [f"{page}: broken link {link}" for page in others for link in find_broken_links(page)]
    for fault in broken:
        print(fault, file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        template = Path(scratch, "template")
        make_template(template, build)
        with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
            results = pool.starmap(check_page, [(page, template) for page in pages], chunksize=1)
    for page, (blocks, faults) in zip(pages, results, strict=True):
        for fault in faults:
            print(fault, file=sys.stderr)
        print(f"{page.name}: {blocks} blocks, {len(faults)} faults")
    return bool(broken) or any(faults for _, faults in results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
