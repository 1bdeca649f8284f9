"""Checks that an APK's or AAB's 64-bit libraries load with 16 KB pages, as Google Play requires.

python3 page_alignment.py app-release.apk
"""

import re
import struct
import sys
import zipfile

PAGE = 16384
_LOAD = 1


def alignment_of(elf: bytes) -> int:
    """The least alignment among a 64-bit library's loadable segments."""
    (start,) = struct.unpack_from("<Q", elf, 0x20)
    size, count = struct.unpack_from("<HH", elf, 0x36)
    segments = (struct.unpack_from("<I44xQ", elf, start + size * each) for each in range(count))
    return min(alignment for kind, alignment in segments if kind == _LOAD)


def main(path: str) -> int:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if re.search(r"/(arm64-v8a|x86_64)/.*\.so$", n)]
        alignments = {name: alignment_of(archive.read(name)) for name in names}
    for name, alignment in alignments.items():
        print(f"{name}: {alignment // 1024} KB{'' if alignment >= PAGE else ', too small'}")
    if not alignments:
        print(f"{path} holds no 64-bit library, so LiteRT is missing")
    return int(min(alignments.values(), default=0) < PAGE)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not zipfile.is_zipfile(sys.argv[1]):
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1]))
