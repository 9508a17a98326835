"""Sets of MoveIt problems as MotionBenchMaker lays them out: sceneN.yaml beside requestN.yaml."""

import re
import tarfile
from pathlib import Path, PurePosixPath

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_text
from foresight_isaac.recordings.moveit import Document

MAX_MEGABYTES = 5
_MAX_SET_MEGABYTES = 200
_MEMBER = re.compile(r"(scene|request)(\d+)\.ya?ml")


def read_problems(source: Path) -> dict[str, tuple[Document, Document]]:
    """Each scene and its request, in a folder or a tar archive, by a name made from their path."""
    texts = _folder(source) if source.is_dir() else _archive(source)
    problems = {}
    for path in sorted(path for path in texts if path.name.startswith("scene")):
        request = path.with_name(path.name.replace("scene", "request"))
        name = "-".join([*path.parent.parts[-1:], path.stem.removeprefix("scene")]).lstrip("./-")
        if request not in texts:
            raise InputError(f"{source}: {path} has no {request.name} beside it")
        if name in problems:
            raise InputError(f"{source}: two problems would be named {name}; import them apart")
        problems[name] = Document(str(path), texts[path]), Document(str(request), texts[request])
    if not problems:
        raise InputError(f"{source}: holds no files named like scene0001.yaml and request0001.yaml")
    return problems


def _folder(folder: Path) -> dict[PurePosixPath, str]:
    root = folder.resolve()
    return {
        PurePosixPath(path.relative_to(root.parent).as_posix()): read_text(path, MAX_MEGABYTES)
        for path in root.rglob("*.y*ml")
        if _MEMBER.fullmatch(path.name)
    }


def _archive(file: Path) -> dict[PurePosixPath, str]:
    """Nothing is extracted."""
    texts, size = {}, 0
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                path, size = PurePosixPath(member.name), size + member.size
                if size > _MAX_SET_MEGABYTES * 1e6:
                    raise InputError(f"{file}: holds more than {_MAX_SET_MEGABYTES} MB")
                is_wanted = member.isfile() and _MEMBER.fullmatch(path.name)
                if is_wanted and (content := archive.extractfile(member)):
                    texts[path] = content.read().decode("utf-8-sig", errors="replace")
    except (OSError, EOFError, tarfile.TarError) as error:
        problem = getattr(error, "strerror", None) or "not a complete tar archive"
        raise InputError(f"{file}: {problem}") from None
    return texts
