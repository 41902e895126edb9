"""A synthetic class, made of known answers and accidents, as a Canvas download."""

import random
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from nbgrader.utils import is_solution

from autograder import known_answers
from autograder.batch.grade import grade_class
from autograder.course import CONFIG_FILE, Course
from autograder.gradebook.scores import Status
from autograder.intake.collect import Sources
from autograder.intake.sheets import write_csv
from autograder.notebooks import defined_names, points_by_exercise, read_notebook
from autograder.synthetic.accidents import ACCIDENTS, Files, saved

DEMO_LAB = "02-bandwidth"
LABEL = "This class is synthetic: it is made of the course's known answers and staged accidents."
SHARE_WRONG = 0.35
FIRST_ID = 9001


@dataclass(frozen=True)
class SampleStudent:
    description: str
    files: Files
    status: Status
    deserved: dict[str, float]  # by tested exercise


def new_course(folder: Path, settings: str = "", source: Course | None = None) -> Course:
    """The labs with a gradebook of their own. `settings` are more lines of nbgrader_config.py."""
    shutil.copytree((source or Course()).root / "solutions", folder / "solutions")
    (folder / CONFIG_FILE).write_text(
        "from pathlib import Path\n\nfrom autograder.config import configure\n\n"
        f"c = configure(get_config(), root=Path(__file__).parent)\n{settings}\n"
    )
    return Course(folder)


def model_answers(course: Course, lab: str) -> list[known_answers.KnownAnswer]:
    return known_answers.models(lab, read_notebook(course.notebook("solutions", lab)))


def ordinary_students(course: Course, lab: str, count: int) -> list[SampleStudent]:
    """Each exercise is answered rightly, or by a known mistake, drawn from a fixed seed."""
    released = read_notebook(course.notebook("release", lab))
    worth, chance = points_by_exercise(released), random.Random(lab)
    known = model_answers(course, lab) + known_answers.load(lab)
    students = []
    for number in range(count):
        answers = []
        for exercise in worth:
            right = chance.random() > SHARE_WRONG
            answers.append(
                chance.choice([a for a in known if (a.exercise, a.right) == (exercise, right)])
            )
        notebook = known_answers.submission(released, answers)
        for cell in filter(is_solution, notebook.cells):  # as in a real class, no two are the same
            if cell.cell_type == "code" and defined_names(cell.source):
                cell.source += f"\n\n\nSTUDENT = {number}"
        files = saved(notebook, lab)
        deserved = {each.exercise: worth[each.exercise] * each.right for each in answers}
        students.append(SampleStudent("known answers", files, Status.GRADED, deserved))
    return students


def unlucky_students(course: Course, lab: str) -> list[SampleStudent]:
    released = read_notebook(course.notebook("release", lab))
    worth, answers = points_by_exercise(released), model_answers(course, lab)
    students = []
    for description, accident in ACCIDENTS.items():
        files = accident.happen(known_answers.submission(released, answers), lab)
        deserved = worth | ({next(iter(worth)): 0} if accident.loses_first_exercise else {})
        students.append(SampleStudent(description, files, accident.status, deserved))
    return students


def write_canvas_zip(students: list[SampleStudent], path: Path) -> dict[str, SampleStudent]:
    """Returns the students by their Canvas id."""
    by_id = {str(number): student for number, student in enumerate(students, FIRST_ID)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, student in by_id.items():
            for attachment, (name, data) in enumerate(student.files.items(), 1):
                archive.writestr(f"synthetic_{number}_{number}{attachment}_{name}", data)
    return by_id


def run_demo(source: Course, lab: str = DEMO_LAB) -> None:
    folder = source.root / "build" / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    # One student's loop never ends, and nobody wants to watch it for two minutes.
    course = new_course(folder, "c.Execute.timeout = 20", source)
    course.generate(lab)
    download, sheet = folder / "submissions.zip", folder / "canvas-grades.csv"
    sample = unlucky_students(course, lab) + ordinary_students(course, lab, 14)
    students = write_canvas_zip(sample, download)
    rows = [
        [f"Synthetic: {each.description}", number, "Demo", ""] for number, each in students.items()
    ]
    rows.append(["Synthetic: hands in nothing", str(FIRST_ID + len(rows)), "Demo", ""])
    write_csv(sheet, [["Student", "ID", "Section", f"{lab} (1)"], *rows])
    print(LABEL)
    grade_class(course, lab, Sources(download, sheet), label=LABEL)
