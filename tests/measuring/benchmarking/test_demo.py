import re
from pathlib import Path

import pytest
from commands import leafedge

from leafedge.measuring.report.comparison import read_results


@pytest.mark.full
def test_the_demo_runs_all_four_formats_and_names_its_report(tmp_path):
    vit = ["--model", "test_vit", "--weights", "none", "--size", "64"]
    vit += ["--set", "model_args={dynamic_img_size: false}"]
    printed = leafedge("demo", *vit, "--out", tmp_path).stdout
    *counts, picture = re.search(
        r"(\d+) healthy, (\d+) diseased, (\d+) unsure. Picture: (.*)", printed
    ).groups()
    assert sum(map(int, counts)) == pytest.approx(28, abs=7) and Path(picture).is_file()
    last_line = printed.splitlines()[-1]
    formats = {
        r.model_format for r in read_results([tmp_path / "results"]) if r.precision == "fp32"
    }
    assert formats == {"onnx", "openvino", "tflite", "tensorrt"}
    assert "drawn-field (synthetic)" in Path(last_line.removeprefix("Report: ")).read_text()
