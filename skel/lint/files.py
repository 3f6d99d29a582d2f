"""Which files a folder holds for the linter, and what kind of file each is."""

import os
import re
from collections.abc import Iterator
from enum import Enum, auto

from skel.diagnostics import InputError
from skel.text import encoding_of, reason
from skel.trace.forms import Encoding, sniff_encoding

_TRACE_SUFFIXES = (".sktrace", ".trace", ".msgpack", ".mp")
TRACE_SUFFIXES = (*_TRACE_SUFFIXES, *(f"{suffix}.gz" for suffix in _TRACE_SUFFIXES))
SCRIPT_SUFFIX = ".skel"

_CONFIG_KEY = re.compile(r"(?i)tracked_?objects?\b|podSpecTemplatePath|trackLifecycle")
_TRACE_KEY = re.compile(r"""\b(?:config|events)["']?\s*:""")


class FileKind(Enum):
    TRACE = auto()
    SCRIPT = auto()
    CONFIG = auto()


def kind_of(name: str, head: bytes) -> FileKind:
    """By the name if that is one of ours, and else by how the content starts."""
    if name.lower().endswith(SCRIPT_SUFFIX):
        return FileKind.SCRIPT
    binary = sniff_encoding(head) in (None, Encoding.MSGPACK)
    if binary or name.lower().endswith(TRACE_SUFFIXES):
        return FileKind.TRACE
    text = re.sub(r"(?m)^[ \t]*#.*", "", head.decode(encoding_of(head), "replace")).lstrip()
    if re.match(r"\w+\s*\(", text):
        return FileKind.SCRIPT
    config = _CONFIG_KEY.search(text) and not _TRACE_KEY.search(text) and text[0] != "["
    return FileKind.CONFIG if config else FileKind.TRACE


def files_in(folder: str) -> Iterator[str]:
    """The traces and scripts below a folder, in order, but for hidden and git-ignored paths."""
    ignored = _ignored_by_git(folder)

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {reason(error)}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        paths = {name: os.path.normpath(os.path.join(parent, name)) for name in (*folders, *names)}
        shown = {name for name, path in paths.items() if name[0] != "." and path not in ignored}
        folders[:] = sorted(shown.intersection(folders))
        for name in sorted(shown.intersection(names)):
            if name.lower().endswith((SCRIPT_SUFFIX, *TRACE_SUFFIXES)) and os.path.isfile(
                paths[name]
            ):
                yield paths[name]


def _ignored_by_git(folder: str) -> set[str]:
    """Asks git, which alone knows all the places that rules come from. Without git, nothing."""
    import subprocess
    import tempfile

    # A hook's own variables would point git at the committing repository, whatever the folder.
    own = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    environment = {name: value for name, value in os.environ.items() if name not in own}

    def git(*arguments: str) -> bytes | None:
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        return None if done.returncode else done.stdout

    listing = "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    try:
        paths = git(*listing)
        if paths is None:
            # Outside a repository, an empty one stands in, so that .gitignore files still count.
            with tempfile.TemporaryDirectory(prefix="skel-") as empty:
                git("init", "--quiet", "--bare", "--template=", empty)
                paths = git(f"--git-dir={empty}", "--work-tree=.", *listing)
    except OSError:
        return set()
    names = (os.fsdecode(path) for path in (paths or b"").split(b"\0") if path)
    return {os.path.normpath(os.path.join(folder, name)) for name in names}
