import socket
import sys

import nbformat
import pytest
from jupyter_client.connect import LocalPortCache

from tools.lessons import execute


@pytest.mark.skipif(sys.platform == "win32", reason="kernels have only ports there")
def test_a_notebook_runs_though_another_process_takes_the_port_that_was_free(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = rival.getsockname()[1]
        monkeypatch.setattr(LocalPortCache, "find_available_port", lambda self, ip: taken)
        _, printed = execute(nbformat.v4.new_notebook(), "virtual", tmp_path, "print(6 * 7)")
    assert printed == "42\n"


def test_a_notebook_runs_in_a_folder_too_deep_for_a_socket(tmp_path):
    folder = tmp_path / ("deep" * 30)
    folder.mkdir()
    where = "import os; print(os.getcwd())"
    _, printed = execute(nbformat.v4.new_notebook(), "virtual", folder, where)
    assert printed == f"{folder.resolve()}\n"
