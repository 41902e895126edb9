"""`nbgrader release_feedback`, with each page as the student's score now stands."""

import shutil
from pathlib import Path

from nbgrader.exchange.default import ExchangeReleaseFeedback

from autograder.gradebook.records import Folders
from autograder.gradebook.rubric import Rubric
from autograder.nbgrader_internals import exchange_name, report_failure
from autograder.results.feedback import LabFeedback
from autograder.submission.autograde import chosen_students
from gpulab.errors import GpuLabError


class ReleaseFinalFeedback(ExchangeReleaseFeedback):
    def copy_files(self) -> None:
        try:
            rubric = Rubric(self.coursedir, self.coursedir.assignment_id, self.config)
            students = chosen_students(self.coursedir, self.coursedir.autograded_directory)
            with_a_page = [each for each in students if rubric.folders(each).feedback.exists()]
            LabFeedback(self.coursedir, parent=self).write_pages(rubric, with_a_page)
        except GpuLabError as error:
            self.fail(str(error))
        released = [each for each in students if self._release(rubric.folders(each))]
        if not released:
            report_failure(self, "No page was released. The log says why.")

    def _release(self, folders: Folders) -> bool:
        """A page that was released before is replaced, or withdrawn if there is none now."""
        path = folders.autograded / "submission_secret.txt"
        if not (secret := path.read_text(errors="replace") if path.is_file() else ""):
            self.log.warning(
                "%s did not submit through the exchange. Send them their page from %s.",
                *(folders.student, folders.feedback),
            )
            return False
        released = False
        for notebook in folders.autograded.glob("*.ipynb"):
            page = folders.feedback / f"{notebook.stem}.html"
            target = Path(self.dest_path, exchange_name(secret, page))
            if page.exists():
                partial = shutil.copy(page, target.with_suffix(".partial"))
                Path(partial).replace(target)
                self.log.info("Released the feedback of %s.", folders.student)
                released = True
            else:
                target.unlink(missing_ok=True)
                self.log.warning("%s has no page to release.", folders.student)
        return released
