import numpy as np
import pytest
from PIL import Image

from oodrepro import UserError
from oodrepro.data.collection import Collection

NAMES = ["cifar10/test/cat/0298.png", "cifar10/test/ship/a b 2.JPEG"]


@pytest.fixture
def listed(tmp_path):
    """In OpenOOD's layout."""
    for level, name in enumerate(NAMES):
        (path := tmp_path / "images_classic" / name).parent.mkdir(parents=True)
        Image.new("L", (8, 8), 100 * level).save(path, "PNG")
    (path := tmp_path / "benchmark_imglist/cifar10/test.txt").parent.mkdir(parents=True)

    def collection(text):
        path.write_text(text.format(*NAMES), "utf-8", newline="")
        return Collection(path)

    return collection


@pytest.mark.parametrize(
    "text",
    [
        "{0} 3\n{1} 8\n",
        pytest.param("a" + " " * 10**6 + "title\n{0}" + " " * 10**6 + "3\n{1} 8", id="spaces"),
        "\ufeffMy list\r\n\r\npath label\r\n./{0}\t3\r\n# a note\r\n{1}   08 \r\n{0} 3",
        'path;label\n"{0}";3;\n;;\n{1},8.0\n',
    ],
)
def test_a_list_is_read_as_people_save_it(listed, text):
    collection = listed(text)
    assert (collection.names(), collection.labels(NAMES)) == (NAMES, ["3", "8"])
    assert [np.asarray(image).max() for image in collection.images()] == [0, 100]


def test_negatives_need_no_label(listed):
    collection = listed("{0} -1\n{1}\n")
    assert (collection.names(), collection.names_labels()) == (NAMES, False)
    with pytest.raises(UserError, match="has no class"):
        collection.labels(NAMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{0} {{ "group_label": 0 ,"class_label": 0 }}', "line 1: write an image's path"),
        ("{0} 3\n{1} ship", "line 2: write an image's path"),
        ("{0} 3\n{0} 4", "line 2: .* has another label"),
        ("elsewhere/1.png 3", "elsewhere/1.png, which is not below"),
        ("{0} 3\ngone.png 3", r"gone\.png \(not a file"),
        ("path label\n", "lists no images"),
    ],
)
def test_a_faulty_list_is_named(listed, text, message):
    with pytest.raises(UserError, match=message):
        list(listed(text).images())
