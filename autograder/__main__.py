"""`python -m autograder COMMAND`, from the course folder. docs/grading.md describes each."""

import argparse
import sys
from pathlib import Path

from autograder.batch.grade import grade_class
from autograder.course import Course
from autograder.gradebook.exercises import update_exercises
from autograder.gradescope.package import write_autograder
from autograder.intake.collect import Sources
from autograder.master import load_master
from autograder.results.export import export_csv
from autograder.results.upload import fill_sheet
from autograder.students.handout import write_handout
from autograder.students.release import release
from autograder.students.score import score
from autograder.synthetic.demo import DEMO_LAB, run_demo
from gpulab.errors import GpuLabError

COMMANDS = {
    "setup": "enter the labs in nbgrader's gradebook",
    "release": "regenerate labs/ from solutions/",
    "score": "score the notebooks in labs/",
    "handout": "make the students' zip",
    "gradescope": "make a lab's autograder zip for Gradescope",
    "export": "write the grades as CSV, or into your own sheet",
    "grade": "grade a class, and write feedback and the class report",
    "demo": "grade a synthetic class",
}
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m autograder")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {name: subparsers.add_parser(name, help=text) for name, text in COMMANDS.items()}
    grade, demo, export = commands.pop("grade"), commands.pop("demo"), commands["export"]
    for command in commands.values():
        command.add_argument("labs", metavar="LAB", nargs="*", help="NN-topic; by default, all")
    demo.set_defaults(labs=[DEMO_LAB])

    grade.add_argument("labs", metavar="LAB", nargs=1, help="NN-topic")
    grade.add_argument(
        "download",
        nargs="?",
        type=Path,
        help="a zip or a folder; by default, what is in submitted/",
    )
    grade.add_argument("--roster", type=Path, help="a Canvas or Moodle sheet, or a CSV with ids")
    grade.add_argument("--timezone", default="", help="of times of submission, as Europe/Paris")
    grade.add_argument("--jobs", type=int, help="notebooks at once; by default, one for each core")
    grade.add_argument("--force", action="store_true", help="run unchanged notebooks again too")

    export.add_argument(
        "--sheet", type=Path, help="your Canvas or Moodle sheet, or roster, for one LAB"
    )
    export.add_argument("--column", default="", help="the heading of the sheet's grade column")
    export.add_argument("-o", "--output", type=Path, default=Path("grades.csv"))
    return parser


def main(arguments: list[str] | None = None, course: Course | None = None) -> int:
    course = course or Course()
    parser = build_parser()
    options = parser.parse_args(arguments)
    labs = options.labs or course.labs()
    for lab in set(labs) - set(course.labs()):
        parser.error(f"there is no lab {lab!r}; the labs are {', '.join(course.labs())}")
    if options.command == "export" and options.sheet and len(labs) != 1:
        parser.error("--sheet takes one LAB")
    try:
        return run(options, course, labs)
    except (GpuLabError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. What was finished is kept; the same command goes on.", file=sys.stderr)
        return INTERRUPTED


def run(options: argparse.Namespace, course: Course, labs: list[str]) -> int:
    match options.command:
        case "setup":
            directory = course.directory()
            for lab in labs:
                for notice in update_exercises(
                    directory, lab, load_master(directory, lab).notebook
                ):
                    print(notice)
                course.generate(lab)
            print(f"The gradebook has {', '.join(labs)}.")
        case "release":
            release(course, labs)
        case "score":
            return score(course, labs)
        case "handout":
            target = course.root / "dist" / "feeding-the-gpu.zip"
            write_handout(course, labs, target)
            print(f"Wrote {target}")
        case "gradescope":
            for lab in labs:
                target = course.root / "dist" / f"{lab}-gradescope.zip"
                print(*write_autograder(course, lab, target), sep="\n")
        case "grade":
            sources = Sources(options.download, options.roster, options.timezone)
            grade_class(course, labs[0], sources, options.jobs, options.force)
        case "demo":
            run_demo(course)
        case "export" if options.sheet:
            notices = fill_sheet(course, labs[0], options.sheet, options.output, options.column)
            print(*notices, sep="\n")
        case "export":
            directory = course.directory()
            with course.gradebook() as gradebook:
                export_csv(directory, directory.config, gradebook, options.output, labs, [])
            print(f"Wrote {options.output}. A score that is not final is left empty.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
