"""How each learning platform names the files of a download, and whose they are."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from autograder.gradebook.records import BOOKKEEPING_FILES
from autograder.intake.people import Person
from gpulab.errors import GpuLabError

CANVAS = re.compile(
    r"(?:(?!LATE_|anon_)(?P<name>.+?)_|(?=LATE_|anon_))(?P<late>(?:LATE|late)_)?"
    r"(?P<user>[1-9]\d*|anon_[^_]+)_(?:[1-9]\d*_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
)
MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<number>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)")
BLACKBOARD = re.compile(
    r"(?P<title_and_user>.+?_.+?)_attempt_(?P<day>\d{4}-\d\d-\d\d)-(?P<time>\d\d-\d\d-\d\d)"
    r"(?:_(?P<file>.+)|\.txt)"
)
BLACKBOARD_RECEIPT = re.compile(r"\w+: (?P<name>.+) \((?P<user>[^()]+)\)")  # its first line
GRADESCOPE_LIST = "submission_metadata.yml"
GROUP_WORD = re.compile(r"(?<![^\W_])(team|group|gruppe|groupe|grupo|équipe)(?![^\W\d_])", re.I)


@dataclass(eq=False)
class Delivery:
    label: str  # what the download calls it
    senders: list[Person]  # several for a group, and none if its members are not named
    files: dict[str, Path] = field(default_factory=dict)  # by the name that the student gave
    marked_late: bool | None = None  # None unless the platform says one or the other
    group_names: tuple[str, ...] = ()  # what its group is called, if it is a group's

    def add(self, name: str, path: Path) -> None:
        while name in self.files or name in (".", ".."):
            name = f"again-{name}"
        self.files[name] = path

    def add_upload(self, name: str, path: Path) -> None:
        """A student must not set their own time of submission."""
        self.add(f"uploaded-{name}" if name.lower() in BOOKKEEPING_FILES else name, path)


Files = dict[str, Path]  # by their path in the download


def is_a_platforms(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (CANVAS, MOODLE, BLACKBOARD))


def take_deliveries(files: Files) -> list[Delivery]:
    """Removes from `files` those that it recognises."""
    takers = _take_gradescope, _take_blackboard, _take_moodle, _take_canvas
    return [delivery for take in takers for delivery in take(files)]


def _take_gradescope(files: Files) -> list[Delivery]:
    if GRADESCOPE_LIST not in files:
        return []
    senders = _read_gradescope_list(files.pop(GRADESCOPE_LIST))
    deliveries: dict[str, Delivery] = {}
    for name in list(files):
        folder, _, within = name.partition("/")
        if within or folder in senders:
            delivery = deliveries.setdefault(folder, Delivery(folder, senders.get(folder, [])))
            delivery.add_upload(within or name, files.pop(name))
    return list(deliveries.values())


def _take_blackboard(files: Files) -> list[Delivery]:
    """Only each student's last attempt."""
    matches = [BLACKBOARD.fullmatch(name) for name in files if "/" not in name]
    found = sorted(filter(None, matches), key=lambda parts: parts.group("day", "time"))
    title_length = _shared_length([parts["title_and_user"] for parts in found])
    latest: dict[str, Delivery] = {}
    for parts in found:
        who, path = parts["title_and_user"], files.pop(parts.string)
        time = f"{parts['day']} {parts['time'].replace('-', ':')}"
        if who not in latest or latest[who].senders[0].handed_in_at != time:
            latest[who] = Delivery(who, [Person(who[title_length:], handed_in_at=time)])
        latest[who].add_upload(parts["file"] or "blackboard.txt", path)
        if not parts["file"]:
            receipt = BLACKBOARD_RECEIPT.match(path.read_text("utf-8-sig", "replace"))
            if receipt and who.endswith(f"_{receipt['user']}"):
                (sender,) = latest[who].senders
                sender.id, sender.last_name = receipt["user"], receipt["name"]
    return list(latest.values())


def _shared_length(names: list[str]) -> int:
    """Of the title that they all start with. It may have underscores, and so may an id."""
    first = names[0] if names else ""
    ends = [at + 1 for at, character in enumerate(first) if character == "_"]
    return max((end for end in ends if all(n.startswith(first[:end]) for n in names)), default=0)


def _take_moodle(files: Files) -> list[Delivery]:
    deliveries: dict[str, Delivery] = {}
    for path in list(files):
        first, *rest = path.split("/")
        if parts := MOODLE.fullmatch(first):
            name, number = parts["name"], parts["number"] or ""
            label = f"{name}_{number}" if number else name
            if label not in deliveries:
                is_a_person = number and not _is_only_a_group(name)
                senders = [Person(last_name=name, participant=number)] if is_a_person else []
                # The number may be the group's id, or the end of its name.
                deliveries[label] = Delivery(label, senders, group_names=(label, name))
            within = "/".join(filter(None, [parts["file"], *rest])) or first
            deliveries[label].add_upload(within, files.pop(path))
    return list(deliveries.values())


def _take_canvas(files: Files) -> list[Delivery]:
    deliveries: dict[str, Delivery] = {}
    for name in list(files):
        if "/" not in name and (parts := CANVAS.fullmatch(name)):
            sender = Person(last_name=parts["name"] or "", lms_user_id=parts["user"])
            label = f"{sender.name}_{parts['user']}".lstrip("_")
            delivery = deliveries.setdefault(parts["user"], Delivery(label, [sender]))
            delivery.add_upload(parts["file"] or parts["entry"], files.pop(name))
            delivery.marked_late = delivery.marked_late or bool(parts["late"])
    return list(deliveries.values())


def _is_only_a_group(name: str) -> bool:
    """Older Moodles give each member a copy, as `Team 7-Full Name_41_assignsubmission_file`."""
    return bool(GROUP_WORD.search(name)) and not re.search(r"-\S+ \S", name)


def _read_gradescope_list(path: Path) -> dict[str, list[Person]]:
    try:
        # This loader leaves every value as text, so an id keeps its leading zeros.
        listed = yaml.load(path.read_bytes(), yaml.BaseLoader)
        return {
            folder: [
                Person(
                    id=each.get(":sid") or each.get(":email", ""),
                    last_name=each.get(":name", ""),
                    email=each.get(":email", ""),
                    handed_in_at=entry.get(":created_at", ""),
                )
                for each in entry.get(":submitters") or []
            ]
            for folder, entry in listed.items()
        }
    except (yaml.YAMLError, AttributeError, RecursionError):
        raise GpuLabError(
            f"{path.name} is damaged, so it does not say whose each submission is. "
            "Export the submissions from Gradescope again."
        ) from None
