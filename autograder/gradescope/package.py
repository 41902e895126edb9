"""Writes the zip that Gradescope's *Configure Autograder* page takes."""

import zipfile
from pathlib import Path

import nbformat

from autograder.course import ROOT, Course
from autograder.gradescope import bundle
from autograder.intake.archives import files_by_name
from autograder.master import SEED_FILE, lab_seed, load_master, source_path
from autograder.notebooks import points_by_exercise
from autograder.submission.execute import ExecuteLab
from gpulab import json_files

SCRIPTS = "setup.sh", "run_autograder"
PROJECT_FILES = "LICENSE", "README.md", "constraints.txt", "pyproject.toml"
WITH_ANSWERS = "autograder/known_answers/", "autograder/synthetic/"


def write_autograder(course: Course, lab: str, target: Path) -> list[str]:
    """Returns what the instructor must enter in Gradescope."""
    coursedir = course.directory()
    master, executor = load_master(coursedir, lab), ExecuteLab(config=coursedir.config)
    packed = bundle.Bundle(
        lab,
        nbformat.writes(master.notebook),
        {cell: sorted(names) for cell, names in master.answer_names.items()},
        lab_seed(course.root, lab),
        {name: getattr(executor, name) for name in bundle.LIMITS},
    )
    files = {name: ROOT / name for name in PROJECT_FILES}
    for package in ("autograder", "gpulab"):
        files |= {f"{package}/{n}": path for n, path in files_by_name(ROOT / package).items()}
    for name, path in files_by_name(source_path(coursedir, lab).parent).items():
        if path.suffix != ".ipynb":
            files[f"{bundle.DATA}/{name}"] = path

    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in SCRIPTS:
            script = zipfile.ZipInfo(name)
            script.create_system, script.external_attr = 3, 0o100755 << 16  # executable, on Unix
            archive.writestr(script, Path(__file__).with_name(name).read_text("utf-8"))
        archive.writestr(bundle.PATH, json_files.to_text(packed, bundle.VERSION))
        for name, path in files.items():
            if not name.startswith(WITH_ANSWERS):
                archive.write(path, name)

    tested = points_by_exercise(master.notebook)
    notices = [f"Wrote {target}. Its Autograder Points are {sum(tested.values()):g}."]
    for name, points in points_by_exercise(master.notebook, by_hand=True).items():
        if name not in tested:
            notices.append(f"Enable Manual Grading, with a question of {points:g} for {name}.")
    if not packed.seed:
        notices.append(f"Hidden tests use the public seed. For your own, write it in {SEED_FILE}.")
    return notices
