"""The example notebook, in a real kernel."""

import io

import nbformat
import numpy as np
from nbclient import NotebookClient

import modelglass
from support import ROOT

FETCH_PAGE = """
import urllib.request
page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.url)
viewer.stop()
page.status
"""


def test_the_example_notebook_shows_each_result(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(FETCH_PAGE, id="fetch"))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()

    shown = {cell.id: cell.outputs[-1].data for cell in notebook.cells if cell.get("outputs")}
    expected = {
        "model": "16×32",
        "tensor": ">nan<",
        "summary": "528",
        "check": "NaN",
        "diff": "fc.weight",
        "scan": "clean",
        "view": "<iframe",
    }
    for cell, text in expected.items():
        assert text in shown[cell]["text/html"], cell
    assert shown["fetch"]["text/plain"] == "200"


def test_a_name_from_a_file_stays_text():
    name, file = "<img src=x onerror=alert(1)>", io.BytesIO()
    np.savez(file, **{name: np.array([np.nan])})
    with modelglass.open(file.getvalue()) as model:
        for shown in (model, model.tensors[name], modelglass.check(model)):
            assert "&lt;img" in shown._repr_html_()
            assert "<img" not in shown._repr_html_()
