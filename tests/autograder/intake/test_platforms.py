"""Downloads, rosters and grade sheets. No notebook is run here."""

import codecs
import csv
import io
import zipfile

import pytest

from autograder.__main__ import main
from autograder.gradebook.records import MARKED_LATE, UNCLEAR_TIME
from autograder.intake import collect
from autograder.intake.archives import Allowance
from autograder.intake.collect import Sources, take_in
from autograder.intake.sheets import read_sheet, write_csv
from gpulab.errors import GpuLabError
from tests.autograder.tiny_lab import LAB, configure

CANVAS = [
    ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab 9 (70)", "Lab 99 (71)"],
    ["    Points Possible", "", "", "", "", "5", "14"],
    ["Synthétic, A", "11", "007", "sa", "One", "1", ""],
    ["=1+1", "12", "008", "sb", "One", "2", "3"],
    ["Synthetic, C", "13", "009", "sc", "One", "3", ""],
    ["Synthetic, D", "14", "010", "sd", "One", "4", "EX"],
]
MOODLE = [
    "Identifier|Full name|Email address|Status|Grade|Maximum Grade|Grade can be changed|Last modified (submission)|Last modified (grade)".split("|"),  # noqa: E501
    "Participant 41|Synthetic A|a@example.org|Submitted||100.00|Yes|Monday, 1 February 2027, 12:30 AM|-".split("|"),  # noqa: E501
    "Participant 42|Synthetic A|b@example.org|Submitted||100.00|Yes|-|-".split("|"),
]  # fmt: skip
GERMAN = "ID|Vollständiger Name|E-Mail-Adresse|Status|Bewertung|Bestwertung|Änderbar|Abgabe|Zuletzt"
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "UTF-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "Windows": lambda text: text.encode("cp1252"),
    "Unicode text": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "old Mac": lambda text: text.replace("\r\n", "\r").encode(),
    "titled": lambda text: f"Autumn term\r\n\r\n{text}\r\n\r\n".encode(),
}


def write_sheet(path, rows, separator=",", save=str.encode):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    path.write_bytes(save(text.getvalue()))
    return path


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in files:
            archive.writestr(name, files[name] if isinstance(files, dict) else name)
    return path


def submitted(course):
    """Without our notes on when it came."""
    top = course.root / "submitted"
    return sorted(
        f"{path.parts[0]}: {'/'.join(path.parts[2:])}"
        for path in (each.relative_to(top) for each in top.glob(f"*/{LAB}/**/*") if each.is_file())
        if path.name not in (MARKED_LATE, UNCLEAR_TIME)
    )


def give_scores(course, scores):
    with course.gradebook() as gradebook:
        for student, score in scores.items():
            (notebook,) = gradebook.update_or_create_submission(LAB, student).notebooks
            for grade in notebook.grades:
                grade.auto_score = score if grade.name == "test-double" else 0
        gradebook.db.commit()


def fill(course, sheet, *options):
    target = sheet.with_name("filled.csv")
    assert main(["export", LAB, "--sheet", str(sheet), "-o", str(target), *options], course) == 0
    return list(read_sheet(target).rows.values())


@pytest.mark.parametrize("wrapper", ["", "Downloads/"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["sa_11_501_lab_2_1.ipynb", "sa_11_502_timestamp.txt", "s_b_LATE_12_503_x.ipynb"],
            ["11: lab_2_1.ipynb", "11: uploaded-timestamp.txt", "12: x.ipynb"],
        ),
        (
            ["anon_Xy1_501_a.ipynb", "LATE_anon_Zz2_502_a.ipynb", "sc_13_text.html"],
            ["13: text.html", "anon_Xy1: a.ipynb", "anon_Zz2: a.ipynb"],
        ),
        (
            ["S A_41_assignsubmission_file/a.ipynb", "S A_42_assignsubmission_file_/b/c.ipynb"],
            ["S A (42): b/c.ipynb", "S A: a.ipynb"],
        ),
        (
            ["S Ä_41_assignsubmission_file_a_1.ipynb", "S_42_assignsubmission_file_b.ipynb"],
            ["S: b.ipynb", "S Ä: a_1.ipynb"],
        ),
        (
            [f"ann[2]/{LAB}/a.ipynb", "=1+1/lab_1_2_b.ipynb", "Doe, Jane.ipynb", "README.txt"],
            ["=1+1: lab_1_2_b.ipynb", f"Doe, Jane: {LAB}.ipynb", "ann[2]: a.ipynb"],
        ),
        ([f"s1/{LAB}.ipynb", "s1/helpers/a.py"], [f"s1: {LAB}.ipynb", "s1: helpers/a.py"]),
    ],
)
def test_each_file_goes_to_its_student(names, expected, wrapper, course, tmp_path):
    download = write_zip(tmp_path / "d.zip", [wrapper + name for name in names] + ["__MACOSX/._a"])
    take_in(course, LAB, Sources(download))
    assert submitted(course) == sorted(expected)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"s1/a.ipynb": "", "../evil": ""}, "leaves its folder"),
        ({"s1/a.ipynb": "", "s1\\..\\..\\evil": ""}, "leaves its folder"),
        ({"/evil": ""}, "leaves its folder"),
        ({"C:\\evil": ""}, "leaves its folder"),
        ({f"s1/{n}": "" for n in range(11)}, "11 files, and the limit is 10"),
        ({"s1/a.ipynb": "0" * 2**21}, "2 MiB, and the limit is 1 MiB"),
        ({"README.txt": ""}, "holds no submission"),
    ],
)
def test_a_bad_archive_is_refused_whole(files, why, course, tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "WHOLE_CLASS", Allowance(10, 2**20))
    with pytest.raises(GpuLabError, match=why):
        take_in(course, LAB, Sources(write_zip(tmp_path / "d.zip", files)))
    assert not (course.root / "submitted").exists()


def test_a_download_that_was_cut_off_is_named(course, tmp_path, capsys):
    path = write_zip(tmp_path / "d.zip", ["s1/a.ipynb"])
    path.write_bytes(path.read_bytes()[:40])
    assert main(["grade", LAB, str(path)], course) == 1
    assert "d.zip is not a zip that can be unpacked" in capsys.readouterr().err


def test_a_second_download_loses_neither_old_work_nor_a_repair(course, tmp_path):
    first = Sources(write_zip(tmp_path / "1.zip", {"sa_11_501_a.ipynb": "first"}))
    take_in(course, LAB, first)
    path = course.root / "submitted" / "11" / LAB / "a.ipynb"
    path.write_text("mended")
    assert take_in(course, LAB, first) == []
    assert path.read_text() == "mended"
    take_in(course, LAB, Sources(write_zip(tmp_path / "2.zip", {"sa_11_777_a.ipynb": "second"})))
    assert sorted(each.read_text() for each in course.root.glob("submitted/11/*/a.ipynb")) == [
        *("mended", "second")
    ]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("save", SAVED_AS)
def test_a_sheet_reads_the_same_however_it_was_saved(save, separator, tmp_path):
    roster = [["First Name", "Student ID", "E-mail"], ["Zoë", "007", "z@example.org"]]
    for rows in (CANVAS, MOODLE, roster, [["id"], ["Doe, Jane"]]):
        clean = read_sheet(write_sheet(tmp_path / "a.csv", rows))
        padded = [[*row, "", ""] for row in [*rows, []]]
        other = read_sheet(write_sheet(tmp_path / "b.csv", padded, separator, SAVED_AS[save]))
        assert [*map(vars, other.people().values())] == [*map(vars, clean.people().values())] != []


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("name,email\nA,a@example.org", "no header row"),
        ("id,name\n1,A\n1,B", "line 3: the id '1' is also on line 2"),
        ("id,name\n,A", "line 2: the student has no id"),
        ("id,name\n1.23457E+11,A", "a spreadsheet has rounded the id"),
        ("id,name\n1,Doe, Jane", "line 2 has more cells"),
        ("PK\x03\x04", "is a workbook"),
    ],
)
def test_a_bad_roster_is_named(text, why, tmp_path):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(GpuLabError, match=why):
        read_sheet(tmp_path / "r.csv").people()


def test_a_roster_names_who_is_missing_even_without_its_leading_zeros(course, tmp_path):
    roster = write_sheet(tmp_path / "r.csv", [["id", "name"], ["7", "Synthetic A"], ["8", "B"]])
    download = write_zip(tmp_path / "d.zip", ["007/a.ipynb", "s9/a.ipynb"])
    take_in(course, LAB, Sources(download, roster))
    assert [(each.name, each.status) for each in course.standings(LAB)] == [
        *(("Synthetic A", "needs a person"), ("B", "missing"), ("", "needs a person"))
    ]


@pytest.mark.parametrize("roster_first", [False, True])
def test_a_canvas_sheet_gets_final_scores_and_nothing_else(roster_first, course, tmp_path):
    sheet = write_sheet(tmp_path / "canvas.csv", CANVAS)
    download = write_zip(tmp_path / "d.zip", [f"s_{n}_5{n}_a.ipynb" for n in (11, 12, 14)])
    take_in(course, LAB, Sources(download, sheet if roster_first else None))
    give_scores(
        course, dict(zip(["sa", "sd"] if roster_first else ["11", "14"], [1.5, 2], strict=True))
    )
    expected = [
        [*row[:-1], new] for row, new in zip(CANVAS[1:], ["14", "3", "3", "", "EX"], strict=True)
    ]
    expected[0][0], expected[2][0] = "Points Possible", "'=1+1"
    assert fill(course, sheet) == expected
    assert [row[-2] for row in fill(course, sheet, "--column", "lab 9 (")] == [
        *("5", "1.07", "2", "3", "1.43")
    ]


@pytest.mark.parametrize("language", ["English", "German"])
def test_a_moodle_sheet_tells_namesakes_apart(language, course, tmp_path):
    rows = MOODLE
    if language == "German":
        body = [
            [c.replace("Participant ", "Teilnehmer/in").replace("0.00", "0,00") for c in row]
            for row in MOODLE[1:]
        ]
        rows = [GERMAN.split("|"), *body]
    names = [f"Synthetic A_{n}_assignsubmission_file/a.ipynb" for n in (41, 42)]
    sheet = write_sheet(tmp_path / "moodle.csv", rows, ";")
    take_in(course, LAB, Sources(write_zip(tmp_path / "d.zip", names)))
    take_in(course, LAB, Sources(None, sheet))
    give_scores(course, {"Synthetic A": 1.75, "Synthetic A (42)": 0})
    assert [row[4] for row in fill(course, sheet)] == ["25", "0"]
    assert [each.email for each in course.standings(LAB)] == ["a@example.org", "b@example.org"]


def test_a_worksheets_times_need_their_zone(course, tmp_path):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate="2027-01-31 23:59:00 UTC")
    download = write_zip(tmp_path / "d.zip", ["Synthetic A_41_assignsubmission_file/a.ipynb"])
    sheet = write_sheet(tmp_path / "moodle.csv", MOODLE)
    with pytest.raises(GpuLabError, match="--timezone"):
        take_in(course, LAB, Sources(download, sheet))
    take_in(course, LAB, Sources(download, sheet, "Europe/Paris"))
    (path,) = course.root.glob("submitted/*/*/timestamp.txt")
    assert path.read_text() == "2027-01-31 23:30:00 UTC"

    write_sheet(sheet, [["id", "timestamp"], ["s1", "01/02/2027 10:00"]])
    with pytest.raises(GpuLabError, match="either way round"):
        take_in(course, LAB, Sources(None, sheet, "UTC"))


def test_a_sheet_gets_the_penalty_for_the_scores_as_they_are_now(course, tmp_path):
    configure(course, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    sheet = write_sheet(tmp_path / "canvas.csv", CANVAS)
    take_in(course, LAB, Sources(None, sheet))
    give_scores(course, {"sa": 2})
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate="2027-01-31 23:59:00 UTC")
        gradebook.update_or_create_submission(LAB, "sa", timestamp="2027-02-01 00:00:00 UTC")
    assert fill(course, sheet)[1][-1] == "0"


def test_a_worksheets_columns_may_be_in_any_order(tmp_path):
    sheet = read_sheet(write_sheet(tmp_path / "moodle.csv", [row[::-1] for row in MOODLE]))
    assert [each.participant for each in sheet.people().values()] == ["41", "42"]


def test_an_unreadable_maximum_is_not_taken_for_the_labs_own(course, tmp_path, capsys):
    sheet = write_sheet(tmp_path / "c.csv", [CANVAS[0], [*CANVAS[1][:-1], "#REF!"], *CANVAS[2:]])
    take_in(course, LAB, Sources(None, sheet))
    assert main(["export", LAB, "--sheet", str(sheet), "-o", str(tmp_path / "o.csv")], course) == 1
    assert "'#REF!' as the points possible" in capsys.readouterr().err


def test_the_instructors_own_sheet_is_never_overwritten(course, tmp_path, capsys):
    sheet = write_sheet(tmp_path / "canvas.csv", CANVAS)
    assert main(["export", LAB, "--sheet", str(sheet), "-o", str(sheet)], course) == 1
    assert "another file" in capsys.readouterr().err


def test_a_plain_roster_gets_a_column_of_scores(course, tmp_path):
    sheet = write_sheet(tmp_path / "r.csv", [["id", "note"], ["s1", "- see me"], ["s2", "-1+A1"]])
    take_in(course, LAB, Sources(None, sheet))
    give_scores(course, {"s1": 0.1 + 0.2})
    assert fill(course, sheet) == [["s1", "- see me", "0.3"], ["s2", "'-1+A1", ""]]


@pytest.mark.parametrize(
    "cell",
    ["=A1", "+cmd|' /C x'!A0", "- cmd|' /C x'!A0", "- SUM(A1)", "@x", "\t=1", " =1", "- a!B1"],
)
def test_a_formula_is_written_as_text(cell, tmp_path):
    write_csv(tmp_path / "a.csv", [[cell]])
    assert next(csv.reader((tmp_path / "a.csv").open())) == [f"'{cell}"]


def test_an_empty_points_possible_is_pointed_out(course, tmp_path, capsys):
    sheet = write_sheet(tmp_path / "c.csv", [CANVAS[0], [*CANVAS[1][:-1], ""], *CANVAS[2:]])
    take_in(course, LAB, Sources(None, sheet))
    give_scores(course, {"sa": 2})
    assert fill(course, sheet)[1][-1] == "2"
    assert (
        "no Points Possible for 'Lab 99 (71)', so the scores are out of 7"
        in capsys.readouterr().out
    )


def test_a_roster_pasted_with_its_code_fence_has_no_extra_student(tmp_path):
    (tmp_path / "r.csv").write_text("```csv\nid,name\ns1,A\n```\n")
    assert [each.id for each in read_sheet(tmp_path / "r.csv").people().values()] == ["s1"]
