from pathlib import Path

import pytest
from commands import leafedge

from leafedge.measuring.report.comparison import read_results


@pytest.mark.full
def test_the_demo_runs_all_four_formats_and_names_its_report(tmp_path):
    vit = ["--model", "test_vit", "--weights", "none", "--size", "64"]
    vit += ["--set", "model_args={dynamic_img_size: false}"]
    last_line = leafedge("demo", *vit, "--out", tmp_path).stdout.splitlines()[-1]
    formats = {
        r.model_format for r in read_results([tmp_path / "results"]) if r.precision == "fp32"
    }
    assert formats == {"onnx", "openvino", "tflite", "tensorrt"}
    assert "drawn-field (synthetic)" in Path(last_line.removeprefix("Report: ")).read_text()
