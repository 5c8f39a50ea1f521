import tracemalloc

import numpy as np
import pytest

from oodrepro.core.errors import UserError
from oodrepro.evaluation.score_files import LIMIT_MB, read_scores

SCORES = [0.5, -1.25, 3]


def read(tmp_path, content):
    path = tmp_path / "scores.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_scores(path).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n-1.25\n3\n",
        "0.5,-1.25,3",
        "0.5, -1.25, 3\n",
        "0.5;-1.25;3",
        "0.5\t-1.25\t3",
        "  0.5  -1.25 3 ",
        "\ufeff0.5\r\n-1.25\r\n3\r\n",
        "0.5\r-1.25\r3",
        "Run 3, final\n\nscore\n0.5\n\n-1.25\n;;\n3\n\n",
        "# score\n5.0e-01\n-1.25E+00\n+3.\n# end",
        '"score"\n"0.5"\n"-1.25"\n"3"',
        ",score,\n,0.5,\n,-1.25,\n,3,",
        ".5\n\N{MINUS SIGN}1.25\n3",
        "0,5;-1,25;3",
        '"0,5"\n"-1,25"\n"3"',
        "score\n0,5\n-1,25\n3",
        "0,5\n-1,25\n3,00",
        "```csv\nscore\n\uff10\uff0e\uff15\n-1.25\u200b\n3\n```\n",
        'Run 3\n""\nscore\n0.5\n-1.25\n3',
        "image,score,accepted\na.png,0.5,true\nb.png,-1.25,false\nc.png,3,true\n",
        "Run 3;\n;\nScore;Image\n0,5;7\n;\n-1,25;8\n3;9\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == SCORES


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no scores"),
        ("score\n", "no scores"),
        ("0.5\nabout 3\n1", "line 2: 'about 3' is not one number"),
        ("0.5\n1\nTotal,1.5", "line 3: 'Total,1.5'"),
        ("0.5x\n1\n2", "line 1: '0.5x'"),
        ("O.5\n1\n2", "line 1: 'O.5'"),
        ("score\nabout 0.5\n2", "line 2: 'about 0.5'"),
        ("0,5;1 234,5", "line 1: '1 234,5'"),
        ("nan\n1\n2", "line 1: 'nan'"),
        ("score\n#DIV/0!\n2", "line 2: '#DIV/0!'"),
        ("N/A\n1\n2", "line 1: 'N/A'"),
        ("a.png,0.5\nb.png,0.7", "line 1: 'a.png,0.5'"),
        ("1_000\n2", "line 1: '1_000'"),
        ("0,0.5\n1,0.7", "line 1: '0,0.5' is not one number"),
        ("0.5 1\n0.7 2", "line 1: '0.5 1' is not one number"),
        ("image,energy\n0,5\n1,7", "line 2: '0,5' could be one score or two columns"),
        ("image,energy\n0,0.5", "line 2: '0,0.5' is not one number"),
        ("image,score\n0,\n1,0.5", "line 2: '' is not one number"),
        ("image,score\n0,high\n1,0.5", "line 2: 'high' is not one number"),
        ("image,score\na,0,5", "line 2: there are more fields than columns"),
        ('score\n""\n0.5', "line 2: '' is not one number"),
        ('score\n0.7\n""\n0.5', "line 3: '' is not one number"),
        ("1\n10²", "line 2: '10²' is not one number"),
        ("0,5\n1,7", "line 1: '0,5' could be one score or two columns"),
        ("score\n1,234\n2,500", "line 2: '1,234' has an unclear comma"),
        ("0.5 0,7", "line 1: '0,7' has an unclear comma"),
        ('"1,234.5"', "line 1: '1,234.5' is not one number"),
        ("0\n0.5\n0.7", "line 1: '0' could be a column's name"),
        ("0.5\n1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_text_is_refused_by_line_and_value(tmp_path, text, complaint):
    with pytest.raises(UserError, match=f"scores.csv.*{complaint}"):
        read(tmp_path, text)


def test_a_first_score_of_zero_or_infinity_is_no_heading(tmp_path):
    assert read(tmp_path, "0\n1\n0.5") == [0, 1, 0.5]
    assert read(tmp_path, "-inf\n1") == [-np.inf, 1]


@pytest.mark.parametrize("shape", [(3,), (3, 1), (1, 3)])
@pytest.mark.parametrize("dtype", ["float16", ">f8"])
def test_arrays(tmp_path, shape, dtype):
    np.save(tmp_path / "scores.npy", np.array(SCORES, dtype).reshape(shape))
    assert read_scores(tmp_path / "scores.npy").tolist() == SCORES


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (np.zeros((3, 2)), "shape"),
        (np.zeros(0), "no scores"),
        (np.array([1, np.nan]), "NaN"),
        (np.array(["1"]), "not real numbers"),
        (np.array([{}], object), "not a whole array"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, array, complaint):
    np.save(tmp_path / "scores.npy", array)
    with pytest.raises(UserError, match=complaint):
        read_scores(tmp_path / "scores.npy")


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_truncated_array_is_refused(tmp_path, kept):
    path = tmp_path / "scores.npy"
    np.save(path, np.zeros(100))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match="not a whole array"):
        read_scores(path)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "scores.txt").open("wb") as file:
        file.truncate(LIMIT_MB * 10**6 + 1)
    with pytest.raises(UserError, match=f"{LIMIT_MB} MB"):
        read_scores(tmp_path / "scores.txt")


def test_totals_at_the_foot_are_left_out_and_named(tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("image,score\na,1\nb,2\n\nTotal,3\nMean:,1.5\n")
    assert read_scores(path).tolist() == [1, 2]
    assert "line 5: a total is no score" in caplog.text
    path.write_text("image,score\na,1\nSubtotal,1\nb,2\n")
    with pytest.raises(UserError, match="line 3: this looks like a total"):
        read_scores(path)


@pytest.mark.parametrize(("heading", "row"), [("", "0,{}5\n"), ("n;score\n", "a;0.{}5\n")])
def test_a_long_file_takes_little_memory(tmp_path, heading, row):
    (path := tmp_path / "a.csv").write_text(heading + "".join(map(row.format, range(10_001))))
    tracemalloc.start()
    scores = read_scores(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.tolist() == [float(f"0.{number}5") for number in range(10_001)]
    assert peak < 10 * path.stat().st_size
