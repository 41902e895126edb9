"""Tells which student a row of a sheet, or a name in a download, stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from autograder.gradebook.records import Folders, Receipt, students_in

DETAILS = ("first_name", "last_name", "email", "lms_user_id")  # the gradebook's columns


@dataclass(eq=False)
class Person:
    """Whatever one source knows. In the gradebook, `id` is always there."""

    id: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""
    participant: str = ""  # Moodle's, for this assignment only
    student_number: str = ""
    handed_in_at: str = ""
    group: str = ""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


def key(text: str) -> str:
    """The same after a spreadsheet has dropped leading zeros or a keyboard has changed case."""
    text = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    whole_number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text)
    return whole_number[1] if whole_number else text


Clue = Callable[[Person], str]
# What to compare, of a newcomer and of a known student. The surest comes first.
CLUES: list[tuple[Clue, Clue]] = [
    (lambda new: key(new.participant), lambda known: key(known.participant)),
    (lambda new: key(new.lms_user_id), lambda known: key(known.lms_user_id)),
    (lambda new: new.id, lambda known: known.id),
    (lambda new: key(new.id), lambda known: key(known.id)),
    (lambda new: key(new.email), lambda known: key(known.email)),
    (lambda new: key(new.lms_user_id), lambda known: key(known.id)),
    (lambda new: key(new.student_number), lambda known: key(known.id)),
    (lambda new: key(new.student_number or new.id), lambda known: key(known.student_number)),
    (lambda new: key(new.email), lambda known: key(known.id)),
    (lambda new: key(new.id), lambda known: key(known.email)),
    (lambda new: key(new.name) if new.participant else "", lambda known: key(known.name)),
]


def match(newcomers: list[Person], known: list[Person]) -> dict[Person, Person]:
    """One to one. A clue that fits two people on either side is no clue."""
    matches: dict[Person, Person] = {}
    for clue_of_new, clue_of_known in CLUES:
        taken = set(matches.values())
        candidates = _grouped([each for each in known if each not in taken], clue_of_known)
        waiting = _grouped([each for each in newcomers if each not in matches], clue_of_new)
        for clue in waiting.keys() & candidates.keys() - {""}:
            if len(waiting[clue]) == len(candidates[clue]) == 1:
                (new,), (old,) = waiting[clue], candidates[clue]
                if not _contradict(new, old):
                    matches[new] = old
    return matches


def named_within(name: str, people: list[Person]) -> Person | None:
    """The one person whose id is part of a name such as `lab2_s1001_final`."""
    found = {
        token: person
        for person in people
        for token in map(str.casefold, (person.id, person.student_number, person.email))
        # A short number could as well be the lab's, or a version's.
        if token and not re.fullmatch(r"\d{1,3}", token) and _has_word(name.casefold(), token)
    }
    # `ann` lies within `ann.lee`, and so says nothing.
    whole = {
        found[token]
        for token in found
        if not any(token in other for other in found.keys() - {token})
    }
    return whole.pop() if len(whole) == 1 else None


def members_of(group: str, people: list[Person]) -> list[Person]:
    """Moodle joins with commas the groups that someone is in."""
    return [
        person
        for person in people
        if person.group and _words(group) in map(_words, [person.group, *person.group.split(",")])
    ]


def known_people(coursedir: CourseDirectory, gradebook: Gradebook, lab: str) -> list[Person]:
    people = {
        student.id: Person(student.id, *(getattr(student, detail) or "" for detail in DETAILS))
        for student in gradebook.students
    }
    for student in students_in(coursedir, coursedir.submitted_directory, lab):
        receipt = Receipt.read(Folders(coursedir, lab, student).submitted)
        person = people.setdefault(student, Person(student))
        person.participant = receipt.participant if receipt else ""
    return list(people.values())


def enrol(
    newcomers: list[Person], known: list[Person], gradebook: Gradebook, overwrite: bool
) -> dict[Person, Person]:
    """Gives each newcomer a student in `known` and in the gradebook, adding any that are new."""
    matches = match(newcomers, known)
    for new in newcomers:
        if new not in matches:
            matches[new] = Person(unused_id(new, known))
            known.append(matches[new])
        learn(matches[new], new, gradebook, overwrite)
    return matches


def learn(student: Person, new: Person, gradebook: Gradebook, overwrite: bool) -> None:
    if new.name and (overwrite or not student.name):
        student.first_name, student.last_name = new.first_name, new.last_name
    for detail in "email lms_user_id participant student_number handed_in_at group".split():
        if getattr(new, detail) and (overwrite or not getattr(student, detail)):
            setattr(student, detail, getattr(new, detail))
    details = {detail: getattr(student, detail) or None for detail in DETAILS}
    gradebook.update_or_create_student(student.id, **details)


def _grouped(people: list[Person], clue: Clue) -> dict[str, list[Person]]:
    groups = defaultdict(list)
    for person in people:
        groups[clue(person)].append(person)
    return groups


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))


def _words(name: str) -> list[str]:
    """Without what a file name loses: case, accents and punctuation."""
    plain = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    return re.findall(r"[^\W_]+", plain)


def _contradict(one: Person, other: Person) -> bool:
    names = [set(_words(each.name)) - {"participant"} for each in (one, other)]  # when anonymous
    if one.participant and not one.email and all(names) and names[0].isdisjoint(names[1]):
        return True  # Moodle numbers groups as it does people, so the number alone proves nothing
    pairs = [(one.lms_user_id, other.lms_user_id), (one.participant, other.participant)]
    if one.participant and key(one.participant) != key(other.participant):
        pairs.append((one.email, other.email))  # namesakes
    return any(a and b and key(a) != key(b) for a, b in pairs)


def unused_id(new: Person, known: list[Person]) -> str:
    """An id is also a folder's name, on file systems that ignore case too."""
    wanted = new.id or new.lms_user_id or new.name or new.email or new.participant
    wanted = re.sub(r'[\x00-\x1f/\\<>:"|?*]|^\.', "_", wanted.strip())[:100]
    taken = {person.id.casefold() for person in known}
    while wanted.casefold() in taken:
        wanted = f"{wanted} ({new.participant or new.lms_user_id or 'another'})"
    return wanted
