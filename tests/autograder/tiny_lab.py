"""A lab that takes a second to grade: three exercises of 2 points, and an essay of 1."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from autograder import known_answers
from autograder.course import CONFIG_FILE, Course
from autograder.master import Master
from autograder.notebooks import defined_names, grade_id, read_notebook
from autograder.synthetic.accidents import saved
from autograder.synthetic.demo import model_answers

LAB = "99-tiny"
EXERCISES = {"double": "2 * x", "square": "x * x", "negate": "-x"}
FULL = {"double": 2, "square": 2, "negate": 2, "essay": 0}
TEST = """check.examples({name}, [((3,), {visible})])
### BEGIN HIDDEN TESTS
x = secret_input = int(check.hidden_rng("{name}").integers(10, 10**6))
check.examples({name}, [((secret_input,), {formula})])
### END HIDDEN TESTS"""


def lab_cell(make, name, source, **flags):
    kind = {"grade": False, "solution": False, "task": False, "locked": "solution" not in flags}
    nbgrader = kind | flags | {"grade_id": name, "schema_version": 3}
    return make(source, id=name, metadata={"nbgrader": nbgrader})


def solved():
    cells = [
        lab_cell(new_markdown_cell, "title", "# A tiny lab"),
        lab_cell(new_code_cell, "setup", "import gpulab\n\ndevice = gpulab.setup()"),
        lab_cell(new_code_cell, "imports", "import numpy as np\n\nfrom gpulab import check"),
    ]
    for name, formula in EXERCISES.items():
        body = f"    ### BEGIN SOLUTION\n    return {formula}\n    ### END SOLUTION"
        test = TEST.format(name=name, formula=formula, visible=eval(formula, {"x": 3}))
        cells += [
            lab_cell(new_markdown_cell, f"task-{name}", f"Write `{name}`."),
            lab_cell(new_code_cell, f"answer-{name}", f"def {name}(x):\n{body}", solution=True),
            lab_cell(new_code_cell, f"test-{name}", test, grade=True, points=2),
        ]
    cells.insert(6, new_code_cell("TWO = double(1)\nprint('an example ran')", id="explore"))
    cells += [
        lab_cell(new_markdown_cell, "task-essay", "Explain."),
        lab_cell(new_markdown_cell, "answer-essay", "So.", solution=True, grade=True, points=1),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def worked(course, lab=LAB, **answers):
    """The released lab, with the right answer in code wherever no other is given."""
    released = read_notebook(course.notebook("release", lab))
    notebook = known_answers.submission(released, model_answers(course, lab))
    for name, source in answers.items():
        cell(notebook, f"answer-{name}").source = source
    return notebook


def real_master(lab):
    """One of the course's own labs, without the cost of a gradebook."""
    stubs = read_notebook(Course().notebook("labs", lab))
    answers = model_answers(Course(), lab)
    return Master(lab, stubs, {f"answer-{a.exercise}": defined_names(a.source) for a in answers})


def cell(notebook, name):
    return next(each for each in notebook.cells if name in (grade_id(each), each.id))


def add_code(notebook, source, after):
    notebook.cells.insert(notebook.cells.index(cell(notebook, after)) + 1, new_code_cell(source))


def hand_in(course, files, student="s1"):
    files = saved(files, LAB) if isinstance(files, nbformat.NotebookNode) else files
    folder = course.root / "submitted" / student / LAB
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def graded(course, files):
    hand_in(course, files)
    course.autograde(LAB)
    (standing,) = course.standings(LAB)
    return standing


def shown(course, name):
    """What a cell of the graded notebook printed."""
    outputs = cell(read_notebook(course.notebook("autograded/s1", LAB)), name).outputs
    return "".join(output.get("text", "") for output in outputs)


def configure(course, line):
    with (course.root / CONFIG_FILE).open("a") as file:
        file.write(f"{line}\n")


def mark_by_hand(course, student, scores):
    with course.gradebook() as gradebook:
        for name, score in scores.items():
            gradebook.find_grade(name, LAB, LAB, student).manual_score = score
        gradebook.db.commit()


def edit_solutions(course, change, lab=LAB):
    notebook = read_notebook(course.notebook("solutions", lab))
    change(notebook)
    nbformat.write(notebook, course.notebook("solutions", lab))
