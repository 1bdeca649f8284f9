import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafedge._support.errors import InputError
from leafedge.devices.deploying.addresses import named_devices

CLEAN = ["ssh://pi@north.local", "ssh://pi@south:2222/mnt/my ssd"]


def read(folder, content, *addresses):
    (folder / "devices").write_bytes(content if isinstance(content, bytes) else content.encode())
    return named_devices(addresses, folder / "devices")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '# Café\r\n\r\n  ssh://pi@north.local/\t# by the gate\r\n"ssh://pi@south:2222/mnt/my ssd"',
        "pi@north.local\xa0\r'SSH://pi@south:2222/mnt/my ssd'\rpi@north.local\r\x1a",
        '"ssh://pi@north.local";;\n;;\n"",""\n,"pi@south:2222/mnt/my ssd",\n',
    ],
)
def test_a_list_as_people_save_it_names_each_device_once(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding), CLEAN[0]) == named_devices(CLEAN, None)


@pytest.mark.parametrize(
    "line",
    [
        "device",
        "ssh://pi@north ssh://pi@south",
        "ssh://pi@north/ssd,by the gate",
        "ssh://pi@north/ssd by the gate",
        "pi:secret@north",
        "http://pi@north",
        "ssh://pi@north/café".encode("cp1252"),
    ],
)
def test_an_unclear_line_is_refused_by_its_number(tmp_path, line):
    line = line if isinstance(line, bytes) else line.encode()
    with pytest.raises(InputError, match=r"line 2 (of|is not UTF-8)") as refused:
        read(tmp_path, b"pi@south\n" + line)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(("length", "message"), [(5, "no device"), (2**21, "1 MB")])
def test_an_empty_or_huge_list_is_refused(tmp_path, length, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "#" * length)


@given(st.text("-@:/#\"', a1\n", max_size=12))
def test_no_line_becomes_an_option_of_ssh(tmp_path_factory, text):
    try:
        devices = read(tmp_path_factory.getbasetemp(), text)
    except InputError:
        return
    assert all(device.address.login[0].isalnum() for device in devices)
