"""Skills: folders in the Agent Skills format, nested to form a tree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ray_agents.catalog.files import broken, first_fault, read_text, walk
from ray_agents.catalog.front_matter import Document, checked_name, read_document
from ray_agents.catalog.paths import builtin
from ray_agents.catalog.tool_names import BUILT_IN, split_names
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import Skill
from ray_agents.core.text import byte_size

PROJECT_SKILLS = Path(".agents/skills")

# Skills are journalled with each run and sent to every node, so their bundled text is bounded.
MAX_FILE_BYTES = 64 * 1024
MAX_FILES = 100  # per skill
MAX_BUNDLED_BYTES = 16 * 1024 * 1024  # per folder of skills

_MEDIA = ".docx .gif .gz .ico .jpeg .jpg .mp3 .mp4 .otf .pdf .png .pptx .ttf .webp .woff .woff2 .xlsx .zip"


class _Fields(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)

    name: Annotated[str, AfterValidator(checked_name)]
    description: Annotated[str, Field(min_length=1, max_length=1024)]
    allowed_tools: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()


def load_skills(dirs: Sequence[Path | str] = ()) -> tuple[dict[str, Skill], list[str]]:
    """The shipped skills, the project's, then those in `dirs`; a later skill replaces one of the same name.

    Also returns a line for each broken skill. A missing folder is a `UsageError`.
    """
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for folder in (builtin("skills"), *filter(Path.is_dir, [PROJECT_SKILLS]), *dirs):
        if not (root := Path(folder).expanduser()).is_dir():
            raise UsageError(
                f"There is no folder at {root}. Name a skill's folder, or one that holds skills."
            )
        skills |= _read_tree(root, problems)
    return skills, problems


def _read_tree(root: Path, problems: list[str]) -> dict[str, Skill]:
    skills: dict[str, Skill] = {}
    names: dict[Path, str] = {}  # of the skills that loaded, by folder
    room = MAX_BUNDLED_BYTES
    for path, bundled in _find(root, problems).items():
        try:
            _stay_inside(path, path.parent)
            document = read_document(path)
            skill = _from_document(document)
            if skill.name in skills:
                other = next(folder for folder, name in names.items() if name == skill.name)
                raise document.broken("name", f"{other} has the name {skill.name!r} too. Rename one.")
        except UsageError as error:
            problems.append(str(error))
            continue
        # The children of a broken skill move up, so that they can still be reached.
        parent = next((names[folder] for folder in path.parents if folder in names), None)
        files = _read_bundled(path.parent, bundled, room, problems)
        room -= sum(map(byte_size, files.values()))
        skills[skill.name] = replace(skill, parent=parent, files=files)
        names[path.parent] = skill.name
    return skills


def _find(root: Path, problems: list[str]) -> dict[Path, list[Path]]:
    """Each SKILL.md, parents first, with the other files that belong to it and not to a child."""
    found: dict[Path, list[Path]] = {}
    owners: dict[Path, Path | None] = {}  # the nearest SKILL.md, by folder

    def may_enter(folder: Path) -> bool:
        """A link may install a skill, but may not lead out of one."""
        try:
            if owner := owners.get(folder.parent):
                _stay_inside(folder, owner.parent)
        except UsageError as error:
            problems.append(str(error))
            return False
        return True

    for folder, files in walk(root, problems, may_enter):
        own = next((path for path in files if path.name.lower() == "skill.md"), None)
        if owner := own or owners.get(folder.parent):
            found.setdefault(owner, []).extend(path for path in files if path != own)
        owners[folder] = owner
    if not found and any(root.glob("*.md")):
        problems.append(f"{root}: No skill is here. Give each a folder of its own, as NAME/SKILL.md.")
    return found


def _from_document(document: Document) -> Skill:
    try:
        fields = _Fields.model_validate({"name": document.path.parent.resolve().name} | document.fields)
    except ValidationError as error:
        raise document.broken(*first_fault(error)) from None
    # To other hosts the key grants tools, and does not demand them. So their names must not hide a skill.
    tools = tuple(name for name in fields.allowed_tools if name in BUILT_IN)
    return Skill(fields.name, " ".join(fields.description.split()), document.body, tools=tools)


def _read_bundled(folder: Path, paths: list[Path], room: int, problems: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for path in (path for path in paths if path.suffix.lower() not in _MEDIA.split()):
        try:
            _stay_inside(path, folder)
            text = read_text(path, MAX_FILE_BYTES)
        except UsageError as error:
            problems.append(f"{error} The skill loads without it.")
            continue
        if len(files) == MAX_FILES or (room := room - byte_size(text)) < 0:
            limits = f"{MAX_FILES} files, and a folder of skills {MAX_BUNDLED_BYTES >> 20} MiB"
            problems.append(f"{path}: A skill may bundle {limits}. This and its later files are left out.")
            break
        files[path.relative_to(folder).as_posix()] = text
    return files


def _stay_inside(path: Path, folder: Path) -> None:
    if path.is_symlink() and path.exists() and not path.resolve().is_relative_to(folder.resolve()):
        raise broken(path, None, "This link leads out of the skill's folder. Put a copy in its place.")
