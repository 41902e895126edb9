"""Decides whose each delivery is. With a roster, it never makes up a student."""

from collections import Counter

from nbgrader.api import Gradebook

from autograder.intake.people import Person, enrol, learn, match, members_of, named_within
from autograder.intake.platforms import Delivery


def find_owners(
    deliveries: list[Delivery], known: list[Person], gradebook: Gradebook, has_roster: bool
) -> tuple[dict[Person, Delivery], list[Delivery]]:
    """Returns each student's delivery, and those that are in doubt.

    That is one with a sender who is not known, or who is also the sender of another.
    """
    members = {each: _members(each, known) for each in deliveries}
    senders = [sender for each in deliveries if not members[each] for sender in each.senders]
    if has_roster:
        students = _on_the_roster(senders, known)
        for sender, student in students.items():
            learn(student, sender, gradebook, overwrite=False)
    else:
        students = enrol(senders, known, gradebook, overwrite=False)

    owners = {
        each: members[each] or [students[sender] for sender in each.senders if sender in students]
        for each in deliveries
    }
    claims = Counter(owner for theirs in owners.values() for owner in theirs)
    owned = {one: each for each in deliveries for one in owners[each] if claims[one] == 1}
    placed = Counter(owned.values())
    expected = {each: len(members[each] or each.senders) or 1 for each in deliveries}
    return owned, [each for each in deliveries if placed[each] < expected[each]]


def _members(delivery: Delivery, known: list[Person]) -> list[Person]:
    return next(filter(None, (members_of(name, known) for name in delivery.group_names)), [])


def _on_the_roster(senders: list[Person], known: list[Person]) -> dict[Person, Person]:
    students = match(senders, known)
    for sender in senders:
        if sender not in students and (student := named_within(sender.id, known)):
            students[sender] = student
    return students
