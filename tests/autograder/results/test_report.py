from autograder.gradebook.records import Record
from autograder.gradebook.scores import Standing
from autograder.results.report import kind_of, summarise


def message(body):
    return f"f does not pass yet.\n{body}\nReread lesson 02."


def test_the_example_is_the_commonest_diagnosis_of_its_kind():
    bodies = ["f(1) is 9, and should be 2."] + [
        f"f(1) is 3, and should be 2.\n  f, line {line}: return 3" for line in (2, 3, 4)
    ]
    results = [
        Standing(f"s{n}", scores={"f": 0}, record=Record(diagnoses={"f": message(body)}))
        for n, body in enumerate(bodies)
    ]
    (diagnosis,) = summarise("f", 2, results).diagnoses
    assert (diagnosis.example, diagnosis.alike, len(diagnosis.students)) == (bodies[1], 3, 4)


def test_the_report_groups_one_mistake_however_it_is_worded():
    alike = [
        (
            "It makes 1,000 uploads, and the limit is 1.\n  f, line 2: a",
            "It makes 9 uploads, and the limit is 1.",
        ),
        ("f((1, 2), 'a') is 3.5, and should be 4.", "f((7, 2), 'b') is -1e+06, and should be 4."),
        ("In f(1):\nIt raised KeyError: 1", "In f(2):\nIt raised KeyError: 2"),
        ("It holds 3 MiB of pinned memory.", "It holds 900 KiB of pinned memory."),
        ("f(1) is 8, and should be 1. That is off by a factor of 8.",),
        ("f(1) is 2, and should be 1. That is off by a factor of 2.",),
    ]
    kinds = [{kind_of(message(body)) for body in group} for group in alike]
    assert [len(group) for group in kinds] == [1] * len(alike)
    assert len(set.union(*kinds)) == len(alike)
