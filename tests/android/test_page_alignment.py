import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "android/page_alignment.py"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs an ELF linker")
@pytest.mark.parametrize(("page", "exit_code"), [(4096, 1), (16384, 0)])
def test_it_reads_the_page_size_that_a_linker_wrote(tmp_path, page, exit_code):
    (tmp_path / "leaf.c").write_text("int leaves = 3;\n")
    link = ["cc", "-shared", f"-Wl,-z,max-page-size={page}", "leaf.c", "-o", "leaf.so"]
    subprocess.run(link, cwd=tmp_path, check=True)
    with zipfile.ZipFile(tmp_path / "app.apk", "w") as apk:
        apk.write(tmp_path / "leaf.so", "lib/arm64-v8a/leaf.so")
        apk.writestr("lib/armeabi-v7a/leaf.so", "32-bit libraries are exempt")
    command = [sys.executable, SCRIPT, tmp_path / "app.apk"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == exit_code
    assert done.stdout.startswith(f"lib/arm64-v8a/leaf.so: {page // 1024} KB")
