"""import-linter orders the folders. This keeps the files inside them from forming a circle."""

from graphlib import TopologicalSorter

import grimp
import pytest

import toys


@pytest.mark.parametrize("package", ["oodrepro", "benchmarks"])
def test_no_files_import_each_other_in_a_circle(package, monkeypatch):
    monkeypatch.syspath_prepend(toys.REPOSITORY)
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
