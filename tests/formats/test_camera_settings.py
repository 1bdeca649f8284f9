import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafedge import InputError
from leafedge.formats.camera_settings import NAMES, checked, read_settings, updated

VALUES = st.text("aé #=:/@%", max_size=8).map(str.strip)
SETTINGS = st.dictionaries(st.sampled_from(NAMES), VALUES)


@given(SETTINGS, SETTINGS)
def test_a_change_is_read_back_and_leaves_the_rest(tmp_path_factory, first, second):
    folder, text = tmp_path_factory.mktemp("bundle"), updated(updated("# mine", first), second)
    (folder / "camera.conf").write_text(text, "utf-8")
    assert read_settings(folder) == first | second and text.startswith("# mine")


def test_a_file_from_notepad_reads_as_a_clean_one(tmp_path):
    (tmp_path / "camera.conf").write_bytes('\ufeff Crop=bean \r\n\r\nplot = "Côte 2"'.encode())
    assert read_settings(tmp_path) == {"crop": "bean", "plot": "Côte 2"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\nsorce = rtsp://me:hunter2@cam", "line 2 .* one of: source"),
        (b"crop: bean", "NAME = VALUE"),
        (b"plot = A\nplot = B", "plot again"),
        ("plot = Côte".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, data, message):
    (tmp_path / "camera.conf").write_bytes(data)
    with pytest.raises(InputError, match=message) as refusal:
        read_settings(tmp_path)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("settings", [{"colour": "red"}, {"plot": "A\ncrop = B"}, ["plot=A"]])
def test_only_known_names_and_single_lines_are_taken(settings):
    with pytest.raises(InputError, match="takes"):
        checked(settings)


def test_a_rotation_or_a_resolution_that_camera_would_refuse_is_refused_at_once():
    for name, wrong, right in (("rotate", 45, 90), ("resolution", "720p", "1280x720")):
        assert [checked({name: each})[name] for each in (right, None)] == [str(right), ""]
        with pytest.raises(InputError, match=f"{name} takes .*{right}.*, not {wrong}"):
            checked({name: wrong})
