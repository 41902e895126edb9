"""Intake invents no student, and gives nobody another's work."""

import pytest

from gpulab.errors import GpuLabError
from tests.autograder.intake.test_platforms import MOODLE, submitted
from tests.autograder.tiny_lab import LAB

# As Ruby writes it: symbols for keys, and nanoseconds.
GRADESCOPE = """---
submission_12:
  :submitters:
  - :name: Synthetic A
    :sid: '007'
    :email: a@example.org
  :created_at: 2027-02-01 08:00:00.861687000 Z
  :score: 2.0
  :results: !ruby/hash:ActiveSupport::HashWithIndifferentAccess
    output: |-
      words: here
  :history: []
submission_13:
  :submitters:
  - :name: Synthetic B
    :sid:
    :email: b@example.org
  - :name: Synthetic C
    :sid: 0123
    :email: c@example.org
  :created_at: 2027-01-30 10:00:00.000000000 -08:00
"""


def enrolled(course):
    with course.gradebook() as gradebook:
        return sorted(student.id for student in gradebook.students)


def unmatched(course):
    results = [each for each in course.standings(LAB) if each.student.startswith("unmatched/")]
    assert all(each.status == "needs a person" for each in results)
    return [each.student.rpartition("/")[2] for each in results]


def time_of(course, student):
    return (course.root / "submitted" / student / LAB / "timestamp.txt").read_text()


@pytest.mark.parametrize(
    "stray", ["README.txt", "grades_2027_12_final.csv", f"{LAB}.ipynb", "notes.ipynb", "docs/a.txt"]
)
@pytest.mark.parametrize(
    "names",
    [
        ["11/a.ipynb", "12/a.ipynb"],
        [f"11/{LAB}/a.ipynb", f"12/{LAB}/a.ipynb"],
        ["11.ipynb", "12.ipynb", "13.ipynb"],
        ["a_11_501_a.ipynb", "b_12_502_a.ipynb"],
    ],
)
def test_a_stray_beside_the_class_folder_is_left_aside(stray, names, course, take):
    (notice,) = take([stray, *(f"class/{name}" for name in names)])
    assert stray in notice
    assert enrolled(course) == ["11", "12", "13"][: len(names)]


def test_one_students_two_notebooks_are_not_a_class(course, take):
    take(["s1/a.ipynb", "s1/b.ipynb", "s2.ipynb", "s3/a.pdf", f"{LAB}.ipynb"])
    assert enrolled(course) == ["s1", "s2", "s3"]


@pytest.mark.parametrize("title", ["Lab", "Lab 2_ Bandwidth"])
@pytest.mark.parametrize("receipts", [False, True])
def test_blackboards_last_attempt_counts(title, receipts, course, take):
    attempts = {
        "s_1_attempt_2027-02-01-08-00-00": ["new_1_2_a.ipynb", "helper.py"],
        "s_1_attempt_2027-01-30-23-00-00": ["old.ipynb"],
        "t2_attempt_2027-01-29-10-00-00": ["a.ipynb", "timestamp.txt"],
    }
    files = {f"{title}_{each}_{name}": "" for each in attempts for name in attempts[each]}
    for each in attempts if receipts else ():
        files[f"{title}_{each}.txt"] = f"Name: Synthetic A ({each.split('_attempt')[0]})\r\nMore"
    take(files, timezone="America/New_York")
    assert enrolled(course) == ["s_1", "t2"]
    assert [name for name in submitted(course) if not name.endswith(".txt")] == [
        *("s_1: helper.py", "s_1: new_1_2_a.ipynb", "t2: a.ipynb")
    ]
    assert time_of(course, "s_1") == "2027-02-01 13:00:00 UTC"
    assert time_of(course, "t2") == "2027-01-29 15:00:00 UTC"


@pytest.mark.parametrize("roster", [None, [["id", "email"], ["7", ""], ["b", "b@example.org"]]])
def test_gradescopes_list_says_whose_each_folder_is(roster, course, take):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate="2027-01-31 23:59:00 UTC")
    files = {f"assignment_5_export/submission_{n}/a.ipynb": str(n) for n in (12, 13, 14)}
    take(files | {"assignment_5_export/submission_metadata.yml": GRADESCOPE}, roster)
    students = ["7", "b"] if roster else ["007", "b@example.org", "0123"]
    assert enrolled(course) == sorted(students)
    work = [(course.root / "submitted" / each / LAB / "a.ipynb").read_text() for each in students]
    assert work == ["12", "13", "13"][: len(students)]
    assert time_of(course, students[0]) == "2027-02-01 08:00:00 UTC"
    assert time_of(course, students[1]) == "2027-01-30 18:00:00 UTC"
    assert unmatched(course) == ["submission_13"] * bool(roster) + ["submission_14"]


@pytest.mark.parametrize("text", ["a: [", "words", "submission_1: 5"])
def test_a_damaged_gradescope_list_is_named(text, course, take):
    with pytest.raises(GpuLabError, match=r"submission_metadata\.yml is damaged"):
        take({"submission_1/a.ipynb": "", "submission_metadata.yml": text})
    assert enrolled(course) == []


@pytest.mark.parametrize("folder", ["Team_7", "Team 7_41", "Team 7"])
def test_each_member_of_a_moodle_group_gets_its_work(folder, course, take):
    worksheet = [
        [*row, group] for row, group in zip(MOODLE, ["Group", "Team 7", "Team 7"], strict=True)
    ]
    take([f"{folder}_assignsubmission_file/a.ipynb"], worksheet)
    assert submitted(course) == ["Synthetic A (42): a.ipynb", "Synthetic A: a.ipynb"]
    assert (len(enrolled(course)), unmatched(course)) == (2, [])


@pytest.mark.parametrize(("folder", "roster"), [("Team_7", None), ("Otters_41", MOODLE)])
def test_a_group_whose_members_are_not_known_needs_a_person(folder, roster, course, take):
    take([f"{folder}_assignsubmission_file/a.ipynb"], roster)
    assert (submitted(course), unmatched(course)) == ([], [folder])


def test_an_older_moodles_copy_for_each_member_is_that_members(course, take):
    take([f"Team 7-Synthetic A_{n}_assignsubmission_file_/a.ipynb" for n in (41, 42)], MOODLE)
    assert submitted(course) == ["Synthetic A (42): a.ipynb", "Synthetic A: a.ipynb"]


def test_a_roster_id_is_found_within_a_name_but_never_guessed(course, take):
    roster = [["id"], ["s1"], ["s10"], ["ann"], ["ann.lee"], ["2"], ["s3"], ["s4"], ["s5"]]
    names = ["Lab_S10 (final)", "ann.lee-lab", "lab_2_final", "s3+s4", "s5_a", "s5_b", "s100"]
    take([f"{name}/a.ipynb" for name in names], roster)
    assert submitted(course) == ["ann.lee: a.ipynb", "s10: a.ipynb"]
    assert unmatched(course) == sorted(names[2:])
    assert len(enrolled(course)) == len(roster) - 1


def test_unmatched_work_waits_until_it_is_moved_or_the_roster_is_mended(course, take):
    files, roster = ["s1/a.ipynb", "x/a.ipynb", "y/a.ipynb"], [["id"], ["s1"], ["s2"]]
    assert "x matches no one student" in take(files, roster)[0]
    (course.root / "submitted" / "s2").mkdir()
    (course.root / "unmatched" / LAB / "x").rename(course.root / "submitted" / "s2" / LAB)
    take(files, roster)
    assert unmatched(course) == ["y"]
    assert take(files, [*roster, ["y"]]) == []
    assert (unmatched(course), enrolled(course)) == ([], ["s1", "s2", "y"])
