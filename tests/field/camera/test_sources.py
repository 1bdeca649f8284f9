import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafedge import InputError
from leafedge.field.camera.sources import addresses as sources
from leafedge.field.camera.sources.addresses import find_cameras, parse_source

USB = "platform/xhci-hcd.0/usb1/1-1/1-1:1.0"
WEBCAM = [("C920", USB, 0), ("C920", USB, 1)]


def board(root, nodes):
    (root / "sys/class/video4linux").mkdir(parents=True)
    for number, (name, bus, index) in enumerate(nodes):
        node = root / f"sys/devices/{bus}/video4linux/video{number}"
        node.mkdir(parents=True)
        (node / "name").write_text(f"{name}\n")
        (node / "index").write_text(f"{index}\n")
        (root / "sys/class/video4linux" / node.name).symlink_to(node)
    return root


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (
            [*WEBCAM, ("rp1-cfe-csi2_ch0", "csi", 0), ("rp1-cfe-embedded", "csi", 1)],
            ["pi:0", "/dev/video0"],
        ),
        ([("unicam-image", "csi", 0), ("bcm2835-isp-output0", "isp", 0)], ["pi:0"]),
        (
            [("vi-output, imx219 9-0010", "vi", 0), ("vi-output, imx219 10-0010", "vi", 1)],
            ["jetson:0", "jetson:1"],
        ),
        ([("pispbe-input", "isp", 0), ("bcm2835-codec-decode", "codec", 0)], []),
    ],
)
def test_cameras_are_found_with_the_boards_own_first(tmp_path, nodes, expected):
    assert [value for value, _ in find_cameras(board(tmp_path, nodes))] == expected


def test_a_usb_camera_goes_by_the_name_that_survives_replugging(tmp_path):
    (tmp_path / "dev/v4l/by-id").mkdir(parents=True)
    (tmp_path / "dev/v4l/by-id/usb-C920-video-index0").symlink_to("../../video0")
    assert find_cameras(board(tmp_path, WEBCAM)) == [
        ("/dev/v4l/by-id/usb-C920-video-index0", "USB camera (C920)")
    ]


def test_the_default_is_the_first_camera(monkeypatch):
    monkeypatch.setattr(sources, "find_cameras", lambda: [("jetson:0", ""), ("/dev/video1", "")])
    assert parse_source(None) == parse_source("jetson:0")


def test_a_jetson_without_a_camera_is_sent_to_jetson_io(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "find_cameras", list)
    monkeypatch.setattr(sources, "is_jetson", lambda: True)
    with pytest.raises(InputError, match="jetson-io"):
        parse_source(None)


@given(st.text("XYZ@:/?#&=%", min_size=1).map("X{}Z".format))
def test_no_part_of_a_password_is_in_a_streams_name(password):
    for address in ("me:{}@cam:554/1", "cam/video?pwd={}", "cam/user=me&password={}"):
        source = parse_source("rtsp://" + address.format(password))
        assert not set("XYZ") & set(repr(source))
    assert parse_source("RTSP://me:p@ss@cam:554/1").name == "rtsp://cam:554"
