"""Videos and their tracks, as phones, action cameras and drones write them."""

import struct
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from commands import leafedge
from field.camera.rigs import COLOURS, RED, answers, picture
from hypothesis import given, settings
from hypothesis import strategies as st
from walks import CHILE, START, degrees, write_gpx

from leafedge import InputError
from leafedge.field.camera.positions.dji import read_subtitles
from leafedge.field.camera.positions.gpx import read_gpx
from leafedge.field.camera.positions.timeline import Clock, parse_zone, read_timeline
from leafedge.field.camera.sources.video import video_frames

HOUR = 3600


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def at(seconds):
    return START + timedelta(seconds=seconds)


def filmed(name, header_s=0, tags=None, fps=1, frames=4, handler="Video", telemetry=()):
    """Its header's time is `header_s` after START. It has a packet of telemetry each second."""
    with av.open(name, "w", options={"movflags": "use_metadata_tags"}) as file:
        file.metadata.update({"creation_time": f"{at(header_s):%Y-%m-%dT%H:%M:%SZ}"} | (tags or {}))
        video = file.add_stream("mpeg4", fps, width=96, height=64)
        video.metadata["handler_name"] = handler
        if telemetry:
            data = file.add_data_stream("bin_data")
            data.metadata["handler_name"], data.time_base = "\tGoPro MET", Fraction(1, 1000)
        for number in range(frames):
            file.mux(video.encode(av.VideoFrame.from_image(picture(RED, number))))
        file.mux(video.encode())
        for second, content in enumerate(telemetry):
            packet = av.Packet(content)
            packet.stream, packet.time_base = data, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = 1000 * second, 1000 * second, 1000
            file.mux(packet)
    return Path(name)


def entry(key, kind, content):
    header = struct.pack(">4scBH", key, kind, 1, len(content))
    return header + content + bytes(-len(content) % 4)


def gps(seconds, mode=3, gps9=False):
    """What a GoPro reports `seconds` after START, on a walk eastwards at 1 m/s."""
    east, north = (round(1e7 * each) for each in degrees(seconds % HOUR, 0, CHILE))
    time, scales = at(seconds), [10**7, 10**7, 1000, 1000, 100]
    if gps9:
        since = time - datetime(2000, 1, 1, tzinfo=START.tzinfo)
        row = struct.pack(
            ">7i2H", north, east, 0, 0, 0, since.days, 1000 * since.seconds, 150, mode
        )
        scales, own = [*scales, 1, 1000, 100, 1], entry(b"GPS9", b"?", row * 10)
    else:
        own = entry(b"GPSF", b"L", struct.pack(">I", mode))
        own += entry(b"GPSU", b"U", f"{time:%y%m%d%H%M%S}.000".encode())
        own += entry(b"GPS5", b"l", struct.pack(">5i", north, east, 0, 0, 0) * 18)
    scale = entry(b"SCAL", b"l", struct.pack(f">{len(scales)}i", *scales))
    other = entry(b"STRM", b"\0", entry(b"SCAL", b"s", b"\1\2") + entry(b"ACCL", b"s", bytes(6)))
    return entry(b"DEVC", b"\0", other + entry(b"STRM", b"\0", scale + own))


def gopro(name, header_s=0, firmware="HD8.01.02.50.00", **more):
    return filmed(name, header_s, {"firmware": firmware}, handler="\tGoPro AVC", **more)


def seconds(video, **clock):
    """After START, at 0, 1, 2 and 3 seconds of the video."""
    timeline = read_timeline(video, Clock(**clock))
    assert not timeline.doubts
    return [timeline.time_at(position) - START.timestamp() for position in range(4)]


def doubt(video, **clock):
    (text,) = read_timeline(video, Clock(**clock)).doubts
    return text


def long_track():
    return write_gpx(Path("t.gpx"), [(s, *degrees(s, 0, CHILE)) for s in range(-HOUR, HOUR, 30)])


def metres_east(found):
    step = degrees(1, 0, CHILE)[0] - CHILE[0]
    return [round((each["longitude"] - CHILE[0]) / step, 1) for each in found]


@pytest.mark.parametrize(
    ("header_s", "tags"),
    [
        (0, {}),
        (4, {"com.android.version": "14"}),
        (4, {"com.android.manufacturer": "Google", "com.android.capture.fps": "30.000000"}),
        (999, {"com.apple.quicktime.creationdate": "2026-05-04T12:30:00+0300"}),
    ],
    ids=["plain", "android", "pixel in poor light", "shared from an iphone"],
)
def test_each_phones_header_gives_the_start(header_s, tags):
    assert seconds(filmed("v.mp4", header_s, tags, fps=10, frames=40)) == [0, 1, 2, 3]


@pytest.mark.parametrize(("filmed_fps", "step_s"), [(120, 0.25), (0.5, 60)])
def test_androids_slow_motion_and_time_lapse_have_true_times(classifier, filmed_fps, step_s):
    tags = {"com.android.version": "14", "com.android.capture.fps": str(filmed_fps)}
    video = filmed("v.mp4", 4 * step_s, tags, fps=30, frames=120)
    found = answers(classifier, "--source", video, "--gps", long_track(), "--every=1")
    assert metres_east(found) == pytest.approx([n * step_s for n in range(4)], abs=0.1)
    assert [each["position_s"] for each in found] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "tags", [{"com.apple.photos.captureMode": "Time-lapse"}, {"com.android.capture.fps": "60"}]
)
def test_an_unknown_speed_is_asked_for(tags):
    video = filmed("v.mov", tags=tags)
    assert "--speed" in doubt(video, start=START)
    assert seconds(video, start=START, speed=15) == [0, 15, 30, 45]


@pytest.mark.parametrize("gps9", [False, True])
def test_a_gopros_gps_outranks_its_header_and_can_be_the_track(classifier, gps9):
    searching, wrong_date = gps(-99, 0, gps9), gps(-400 * 24 * HOUR, 3, gps9)
    telemetry = [searching, wrong_date, *(gps(s, 3, gps9) for s in (12, 13, 14))]
    video = gopro("GH020042.MP4", HOUR, frames=5, telemetry=telemetry)
    assert seconds(video) == seconds(video, offset_s=-HOUR) == [10, 11, 12, 13]
    assert seconds(video, start=START) == [0, 1, 2, 3]
    found = answers(classifier, "--source", video, "--gps", video)
    assert metres_east(found[2:]) == [12, 13, 14]


def test_a_timewarp_may_change_its_speed():
    assert seconds(gopro("v.mp4", telemetry=[gps(s) for s in (0, 15, 16, 46)])) == [0, 15, 16, 46]


@pytest.mark.parametrize(
    "names",
    [
        ("GH010042.MP4", "GH020042.MP4", "GH030042.MP4"),
        ("gopr0042.mp4", "gp010042.mp4", "gp020042.mp4"),
        ("may_GX010042.MP4", "may_GX020042.MP4", "may_GX030042.MP4"),
    ],
)
@pytest.mark.parametrize("header_step_s", [0, 4])
def test_chapters_without_gps_follow_each_other(names, header_step_s):
    zone = parse_zone("+01:00")
    first, second, third = (gopro(name, HOUR + n * header_step_s) for n, name in enumerate(names))
    assert [seconds(each, zone=zone)[0] for each in (first, second, third)] == [0, 4, 8]
    assert "--time-zone" in doubt(third)
    gopro(names[0], -99 * HOUR)  # from another card
    assert "later chapter" in doubt(second, zone=zone)
    first.unlink()
    assert f"Put {names[0]} beside it" in doubt(second, zone=zone)
    assert seconds(second, start=START) == [0, 1, 2, 3]


def test_a_header_that_may_be_local_or_an_earlier_chapters_is_not_trusted(classifier):
    video = gopro("GH010007.MP4", HOUR)
    flags = ["camera", classifier, "--source", video]
    assert "--time-zone" in leafedge(*flags, "--gps", long_track(), exit_code=2).stderr
    assert "times may be wrong" in leafedge(*flags, "--log=log").stderr
    assert seconds(video, offset_s=-HOUR)[0] == 0
    assert "--time-zone" in doubt(filmed("DJI_0001.MP4", handler="\x10DJI.AVC"))
    assert seconds(gopro("GX010007.MP4", firmware="H23.01.02.20.00"))[0] == 0
    assert "later chapter" in doubt(gopro("row 3.mp4", firmware="H23.01.02.20.00"))


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 140), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_telemetry_never_raises(tmp_path_factory, damage):
    packet = bytearray(gps(1))
    for place, value in damage:
        packet[place] = value
    name = str(tmp_path_factory.getbasetemp() / "damaged.mp4")
    assert seconds(gopro(name, telemetry=[gps(0), bytes(packet), gps(2), gps(3)]))[0] == 0


def test_a_tag_that_is_not_utf_8_does_no_harm():
    video = filmed("v.mp4", handler="caf#")
    video.write_bytes(video.read_bytes().replace(b"caf#", b"caf\xe9"))
    assert seconds(video)[0] == 0


@pytest.mark.parametrize("zone", ["-03:00", "UTC-3", "-0300", "America/Sao_Paulo"])
def test_a_track_without_a_zone_needs_one(zone):
    path = write_gpx(Path("t.gpx"), [(-3 * HOUR, 1, 2)])
    path.write_text(path.read_text().replace("Z<", "<"))
    with pytest.raises(InputError, match=r"no time zone, such as .* 06:30:00. Give --time-zone"):
        read_gpx(path)
    assert read_gpx(path, parse_zone(zone)).position_at(START.timestamp()) == (1, 2)


@pytest.mark.parametrize(
    "form",
    [
        '<font size="28">FrameCnt: 1\n2026-05-04 12:30:00.000\n[latitude: {1}] [longitude: {0}]',
        "[iso : 100] [latitude : {1}] [longtitude : {0}] [altitude: 9.0]",
        "HOME(1.5,2.5) 2026.05.04 12:30:00\nGPS({0},{1},19) BAROMETER:9.0",
        "F/2.8, SS 206.14, GPS ({0}, {1}, 10), D 2.80m",
        "GPS({1},{0},0.0M) BAROMETER:0.3M",
    ],
)
def test_a_drones_subtitles_place_its_frames_whatever_its_clock(classifier, form):
    places = [(0.0, 0.0)] + [degrees(5 * n, 0, CHILE) for n in (1, 2, 3)]
    cues = (
        f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{form.format(*place)}\n\n"
        for n, place in enumerate(places)
    )
    (subtitles := Path("v.SRT")).write_text("".join(cues), newline="\r\n")
    video = filmed("v.mp4", HOUR, handler="DJI.AVC")
    assert metres_east(answers(classifier, "--source", video, "--gps", subtitles)[1:]) == [
        5,
        10,
        15,
    ]
    with pytest.raises(InputError, match="lasts 4 seconds, and the video 60"):
        read_subtitles(subtitles, 60)


def pq(light):
    """ITU-R BT.2100, with white at 203 cd/m2."""
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    """ITU-R BT.2100, for a display of 1,000 cd/m2."""
    shown = light * 0.203
    scene = shown * (shown @ [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_video_gets_ordinary_colours(curve, transfer):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    red, _, blue = signal = curve(to_bt2020 @ (np.array(COLOURS[RED]) / 255) ** 2.4)
    luma = signal @ [0.2627, 0.678, 0.0593]
    levels = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
    frame = av.VideoFrame(16, 16, "yuv444p10le")
    for plane, level in zip(frame.planes, levels, strict=True):
        plane.update(np.full(plane.buffer_size // 2, round(level), "<u2").tobytes())
    with av.open("hdr.mkv", "w") as file:
        video = file.add_stream("ffv1", 1, width=16, height=16, pix_fmt="yuv444p10le")
        for tagged in frame, video.codec_context:
            tagged.color_trc, tagged.color_primaries, tagged.colorspace = transfer, 9, 9
        file.mux([*video.encode(frame), *video.encode()])
    (read,) = video_frames(Path("hdr.mkv"), 0, 0)
    assert read.image.getpixel((8, 8)) == pytest.approx(COLOURS[RED], abs=10)


def test_a_raw_stream_from_a_pi_has_positions_and_a_cut_video_a_warning(caplog):
    with av.open("v.h264", "w") as file:
        video = file.add_stream("h264", 10, width=96, height=64)
        for number in range(5):
            file.mux(video.encode(av.VideoFrame.from_image(picture(RED, number))))
        file.mux(video.encode())
    assert [frame.clock for frame in video_frames(Path("v.h264"), 0, 0)] == [0, 0.1, 0.2, 0.3, 0.4]
    whole = filmed("v.avi", frames=30).read_bytes()
    Path("v.avi").write_bytes(whole[: len(whole) // 2])
    assert 5 < len(list(video_frames(Path("v.avi"), 0, 0))) < 20
    assert "of its 30 frames" in caplog.text
